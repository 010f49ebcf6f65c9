# make test-stress [STRESS_SECONDS=1800] [TEST_SEED=N]
# The stress test's library is the real one, with its assertions on and a way in to the heap's invariants.
STRESS_SECONDS ?= 14
STRESS := $(BUILD)/stress
STRESS_CC = $(CC) $(PROJECT_FLAGS) -Itests -pthread -fno-builtin $(CPPFLAGS) $(CFLAGS)

.PHONY: test-stress run-stress
test: test-stress
test-stress:
	$(MAKE) BUILD=$(BUILD)/asserts CPPFLAGS='$(CPPFLAGS) -DPHASE_ASSERTS' run-stress

run-stress: $(STRESS)/stress $(STRESS)/plugin.so
	tests/stress/run $(STRESS) $(STRESS_SECONDS) $(TEST_SEED)

$(STRESS)/%.o: tests/stress/%.c
	@mkdir -p $(@D)
	$(STRESS_CC) -fPIC -MMD -MP -c $< -o $@

$(STRESS)/$(SONAME): $(LIBRARY_OBJECTS) $(STRESS)/verify.o
	$(LINK_LIBRARY)

$(STRESS)/stress: $(STRESS)/stress.o $(STRESS)/workload.o $(STRESS)/$(SONAME)
	$(STRESS_CC) $(LDFLAGS) $^ -Wl,-rpath,'$$ORIGIN' -o $@

$(STRESS)/plugin.so: tests/programs/phase_plugin.c $(wildcard tests/*.h)
	@mkdir -p $(@D)
	$(STRESS_CC) -shared -fPIC $< -o $@

# The same workload under the sanitizers.
$(BUILD)/unit/phases: $(STRESS)/workload.o $(STRESS)/verify.o
$(BUILD)/unit/heap: $(STRESS)/verify.o

-include $(wildcard $(STRESS)/*.d)
