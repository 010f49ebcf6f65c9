# `make bench` compares allocators, bench-arenas explicit interfaces, and bench-checkers tools that look for bugs.
# tests/bench/compare explains the settings, as in: make bench ONLY=real,trees ALLOCATORS='glibc phase arena' RUNS=9
ONLY ?= real,more,patterns,wide,jobs,process
ALLOCATORS ?= glibc mimalloc jemalloc tcmalloc phase bare
RUNS ?= 5
COMPARE := BUILD=$(abspath $(BUILD)) tests/bench/compare
BENCH_FLAGS := -O2 -g -D_GNU_SOURCE -fno-builtin -pthread -Iinclude -Itests
BENCH_HEADERS := tests/fixture.h tests/bench/programs/bench.h

.PHONY: bench bench-arenas bench-checkers bench-programs bench-packages
bench: all bench-packages
	$(COMPARE) --only $(ONLY) --runs $(RUNS) --save $(BUILD)/bench.samples $(ALLOCATORS)

bench-arenas: all bench-packages
	$(COMPARE) --only bump --runs $(RUNS) glibc apr obstack pmr mimalloc phase
	$(COMPARE) --only pool --runs $(RUNS) glibc mimalloc phase

bench-checkers: all bench-packages
	$(COMPARE) --only checking --runs $(RUNS) glibc phase lsan
	$(COMPARE) --only live --runs $(RUNS) phase
	$(COMPARE) --only real --runs 1 --limit 900 glibc phase heaptrack debug asan valgrind

bench-packages:
	scripts/deps bench

bench-programs: $(addprefix $(BUILD)/bench/,measure patterns patterns-framed jobs process objects symbols explicit)

$(BUILD)/bench/explicit: include/phase.h
$(BUILD)/bench/explicit: BENCH_LIBS := -isystem /usr/include/apr-1.0 -lapr-1

$(BUILD)/bench/measure: tests/bench/measure.c $(BENCH_HEADERS) | $(BUILD)/bench
	$(CC) $(BENCH_FLAGS) $< -o $@

$(BUILD)/bench/%: tests/bench/programs/%.c $(BENCH_HEADERS) | $(BUILD)/bench
	$(CC) $(BENCH_FLAGS) $< -o $@

$(BUILD)/bench/patterns-framed: tests/bench/programs/patterns.c $(BENCH_HEADERS) | $(BUILD)/bench
	$(CC) $(BENCH_FLAGS) -fno-omit-frame-pointer $< -o $@

$(BUILD)/bench/%: tests/bench/programs/%.cc $(BENCH_HEADERS) | $(BUILD)/bench
	$(CXX) -std=c++17 $(BENCH_FLAGS) $< $(BENCH_LIBS) -o $@

$(BUILD)/bench:
	mkdir -p $@
