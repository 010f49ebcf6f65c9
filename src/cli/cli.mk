# The `phase` command. It shares the library's report and option objects, and keeps glibc's malloc.
CLI_OBJECTS := $(patsubst src/%.c,$(BUILD)/%.o,$(wildcard src/cli/*.c src/cli/*/*.c)) $(BUILD)/cli/assets.o
CLI_SHARED_OBJECTS := $(filter $(addprefix $(BUILD)/library/,report/% shim/options% os/loader.o os/report_file.o os/sys.o), \
	$(LIBRARY_OBJECTS))

all: $(BUILD)/phase

$(BUILD)/phase: $(CLI_OBJECTS) $(CLI_SHARED_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -ljansson -lz -o $@

$(BUILD)/cli/%.o: src/cli/%.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# The HTML report's flame graph is the npm package d3-flame-graph. Only the goals below download it; without it the
# command still builds, and its pages have no graph.
PAGE := src/cli/page
PAGE_PACKAGES := $(PAGE)/node_modules
PAGE_FETCHED := $(PAGE_PACKAGES)/.package-lock.json
# Each after those that it needs.
D3_MODULES := array color dispatch ease format hierarchy interpolate selection timer transition scale
FLAME_GRAPH_SCRIPTS := $(foreach module,$(D3_MODULES),$(PAGE_PACKAGES)/d3-$(module)/dist/d3-$(module).min.js) \
	$(PAGE_PACKAGES)/d3-flame-graph/dist/d3-flamegraph.umd.min.js
FETCHING_GOALS := flame-graph deb $(if $(shell command -v npm),test test-e2e)
FLAME_GRAPH := $(if $(filter $(FETCHING_GOALS),$(MAKECMDGOALS)),$(PAGE_FETCHED),$(wildcard $(PAGE_FETCHED)))

.PHONY: flame-graph
flame-graph: $(BUILD)/phase

$(PAGE_FETCHED): $(if $(filter $(FETCHING_GOALS),$(MAKECMDGOALS)),$(PAGE)/package-lock.json)
	npm ci --prefix $(PAGE) --ignore-scripts --no-audit --no-fund --fetch-retries=0 --fetch-timeout=60000 \
		$(if $(filter flame-graph deb,$(MAKECMDGOALS)),,|| echo 'No flame graph: its tests will be skipped')

$(BUILD)/cli/flame-graph.js: $(FLAME_GRAPH)
	@mkdir -p $(@D)
	if [ -e $(PAGE_FETCHED) ]; then \
		echo '// d3-flame-graph: Apache License 2.0. d3: ISC License.'; cat $(FLAME_GRAPH_SCRIPTS); fi >$@

$(BUILD)/cli/assets.o: $(PAGE)/assets.S $(PAGE)/page.html $(PAGE)/page.js $(BUILD)/cli/flame-graph.js
	$(CC) -Wa,-I$(PAGE),-I$(@D) -c $< -o $@

-include $(CLI_OBJECTS:.o=.d)
