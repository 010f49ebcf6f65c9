# `make test` runs what CI runs. test-hosts and test-scale are the long suites.
#
# A unit test is any tests/unit/NAME.c. It links against the library's objects less the shim, so it keeps glibc's
# malloc and can run under the sanitizers. One that needs more says so in a tests/*.mk of its own:
#     $(BUILD)/unit/NAME: LDLIBS += -ljansson
UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
UNIT_OBJECTS := $(filter-out $(BUILD)/library/shim/%,$(LIBRARY_OBJECTS)) \
	$(filter $(BUILD)/library/shim/options%,$(LIBRARY_OBJECTS))
STRATEGIES := pool arena fixed debug guard
BATS := BUILD=$(abspath $(BUILD)) bats --print-output-on-failure
SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_tsan := -fsanitize=thread

.PHONY: test test-unit test-asan test-tsan test-cases test-e2e test-hosts test-scale
test: test-unit test-asan test-tsan test-cases test-e2e

$(BUILD)/unit/library.a: $(UNIT_OBJECTS)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/unit/%: tests/unit/%.c $(BUILD)/unit/library.a
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -MF $@.d $(LDFLAGS) $< $(filter %.o,$^) \
		$(BUILD)/unit/library.a -lcmocka $(LDLIBS) -o $@

# Older sanitizers cannot start under the wide address randomisation of newer kernels. Some containers forbid turning
# it off.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

test-unit: $(UNIT_TESTS)
	@status=0; for test in $^; do echo "$$test"; $(UNIT_LAUNCHER) $$test || status=1; done; exit $$status

# Older sanitizers guess the bounds of a dlopened library's thread-local block from its address, and crash when that misleads.
test-asan test-tsan: export ASAN_OPTIONS := intercept_tls_get_addr=0
test-asan test-tsan: export TSAN_OPTIONS := intercept_tls_get_addr=0
test-asan test-tsan: test-%:
	$(MAKE) BUILD=$(BUILD)/$* CFLAGS='-O1 -g $(SANITIZE_$*)' UNIT_LAUNCHER='$(FIXED_ADDRESSES)' test-unit

test-cases: $(BUILD)/libphase.so
	@status=0; for strategy in $(STRATEGIES); do PHASE_STRATEGY=$$strategy tests/cases/run $< || status=1; done; \
		exit $$status

test-e2e: all
	$(BATS) tests/e2e

test-hosts: all
	scripts/deps test hosts
	$(BATS) tests/e2e/hosts.bats tests/hosts

test-scale: all $(BUILD)/bench/measure
	$(BATS) tests/scale

-include $(UNIT_TESTS:=.d)
