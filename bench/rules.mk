# The benchmark and its programs. See docs/reference/performance.md.
.PHONY: bench bench-programs

bench:
	@tools/setup.sh build bench
	@$(MAKE) $(QUIETLY) all bench-programs
	@$(PYTHON) -B bench/bench.py --build $(BUILD) $(BENCH_FLAGS)

bench-programs: $(patsubst bench/programs/%.c,$(BUILD)/bench/%,$(wildcard bench/programs/*.c)) \
	$(BUILD)/bench/truth $(BUILD)/bench/truth-fp $(BUILD)/bench/shapes $(BUILD)/bench/embedding-bare \
	$(BUILD)/bench/embedding-light $(BUILD)/bench/embedding-full \
	$(BUILD)/bench/large_unit.o $(BUILD)/bench/large_main.o
$(BUILD)/bench/%: $(BUILD)/obj/bench/programs/%.o $(BUILD)/librumprof-service.a
	@mkdir -p $(@D)
	$(LINK) $^ $(TOOL_LIBS) -o $@
$(BUILD)/bench/embedding: $(BUILD)/obj/bench/programs/embedding.o $(BUILD)/librumprof.so
	@mkdir -p $(@D)
	$(LINK) $^ -Wl,-rpath,'$$ORIGIN/..' -o $@
$(BUILD)/bench/embedding-bare: bench/programs/embedding.c
	@mkdir -p $(@D)
	$(LINK) $(INCLUDES) -DBARE $< -o $@
# The light service, from the objects that it shares with the full one.
LIGHT_FOLDERS := $(filter-out $(CURL_FOLDERS_1) $(DWARF_FOLDERS_1),$(SERVICE_FOLDERS)) \
	$(CURL_FOLDERS_0) $(DWARF_FOLDERS_0)
$(BUILD)/bench/light/librumprof-service.so.1: $(call objects,$(LIGHT_FOLDERS)) $(GENERATED:.c=.o) \
		$(COMMON_OBJECTS) sdk/service/exports.map
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-z,nodelete $(filter %.o,$^) $(SERVICE_LIBS) -o $@
$(BUILD)/bench/embedding-light: $(BUILD)/bench/light/librumprof-service.so.1
$(BUILD)/bench/embedding-full: $(BUILD)/librumprof-service.so.1
$(BUILD)/bench/embedding-light $(BUILD)/bench/embedding-full: bench/programs/embedding.c $(BUILD)/librumprof.so
	@mkdir -p $(@D)
	$(LINK) $(INCLUDES) -DWITH_SERVICE $^ -Wl,-rpath,'$(if $(filter %-light,$@),$$ORIGIN/light:)$$ORIGIN/..' -o $@
$(BUILD)/bench/truth $(BUILD)/bench/truth-fp: tests/programs/truth.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -pthread -f$(if $(filter %-fp,$@),no-)omit-frame-pointer $< -o $@
$(BUILD)/bench/shapes: tests/programs/shapes.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -pthread -D_GNU_SOURCE $< -o $@
# With every symbol local, a program can link the unit any number of times.
$(BUILD)/bench/large_unit.o: bench/programs/large_unit.cc
	@mkdir -p $(@D)
	g++ -O2 -g -ffunction-sections -fno-gnu-unique -r -Wl,--force-group-allocation $< -o $@
	objcopy --wildcard --localize-symbol='*' $@
$(BUILD)/bench/large_main.o: bench/programs/large_main.cc
	@mkdir -p $(@D)
	g++ -O2 -c $< -o $@
