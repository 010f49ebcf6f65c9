# Plain `make` only builds. The included files add the command, the tests, the benchmarks and installation.
VERSION := 0.1.0
SONAME := libphase.so.0
BUILD ?= build
CFLAGS ?= -O2 -g

PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DPHASE_VERSION='"$(VERSION)"' -Iinclude -Isrc -Wall -Wextra
# -fno-builtin-*: the compiler must not turn our calloc into a call to calloc.
# -fexceptions: std::bad_alloc and thread cancellation pass through our frames.
# -fno-tree-slp-vectorize: gcc would reload pairs of words as one vector, and wait for both stores to drain.
LIBRARY_FLAGS := -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-plt -fexceptions -fno-tree-slp-vectorize \
	-fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free

LAYERS := shim phase check report heap stack os
LIBRARY_SOURCES := $(foreach layer,$(LAYERS),$(wildcard src/$(layer)/*.c src/$(layer)/*/*.c))
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:src/%.c=$(BUILD)/library/%.o)

.PHONY: all clean
all: $(BUILD)/libphase.so

$(BUILD)/library/%.o: src/%.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(LIBRARY_FLAGS) $(CPPFLAGS) $(CFLAGS) $(REQUIRED_FLAGS) -MMD -MP -c $< -o $@

# The entry points need tail calls, whatever CFLAGS says: see src/shim/fast.h.
$(BUILD)/library/shim/malloc.o $(BUILD)/library/shim/new.o: REQUIRED_FLAGS := -O2 -foptimize-sibling-calls \
	-falign-functions=64

# -z now: lazy binding would run the loader under malloc. -z nodelete: blocks outlive any dlclose.
LINK_LIBRARY = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),-z,now,-z,nodelete,-z,defs $^ -o $@
$(BUILD)/libphase.so: $(LIBRARY_OBJECTS)
	$(LINK_LIBRARY)
	ln -sf libphase.so $(BUILD)/$(SONAME)

clean:
	rm -rf $(BUILD)

-include $(LIBRARY_OBJECTS:.o=.d)
include $(wildcard src/cli/*.mk scripts/*.mk tests/*.mk)
