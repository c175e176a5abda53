# tests/fuzz/NAME.c is a harness. The unit tests replay it; `make fuzz` runs it under libFuzzer.
HARNESSES := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZERS ?= $(HARNESSES)
FUZZ_MINUTES ?= 10
FUZZ_CC ?= clang
FUZZ_REPLAYS := $(HARNESSES:%=$(BUILD)/tests/fuzz/%)
HARNESS_PARTS = $(BUILD)/obj/tests/fuzz/%.o $(call objects,tests/fuzz/support)
HARNESS_INPUTS = $(filter %.o,$^) $(filter %.a,$^) $(TOOL_LIBS) \
	$(shell sed -nE 's/^STAND_IN.[^,]*, ([a-z_]+),.*/-Wl,--wrap=\1/p' tests/fuzz/$*.c)

test-unit test-programs: $(FUZZ_REPLAYS)
$(FUZZ_REPLAYS): $(BUILD)/tests/fuzz/%: $(HARNESS_PARTS) $(BUILD)/obj/tests/fuzz/drivers/replay.o \
		$(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) $(HARNESS_INPUTS) -o $@

# The unwinder's seeds are real stacks in a small library. It also has the reader of loaded Mach-O.
FUZZ_SUBJECTS := $(BUILD)/tests/fuzz/subject
FUZZ_MACH_IMAGE := $(BUILD)/obj/tests/fuzz/subject/mach_image.o
FUZZ_CHAINS := $(patsubst %,$(FUZZ_SUBJECTS)/%.so,chain chain-fp chain-bare chain-debug)
CHAIN_USERS := fuzz/unwind fuzz/modules unit/sampler/test_address_space
$(BUILD)/tests/fuzz/unwind $(BUILD)/fuzzers/unwind: $(FUZZ_MACH_IMAGE)
$(CHAIN_USERS:%=$(BUILD)/tests/%) $(BUILD)/fuzzers/unwind $(BUILD)/fuzzers/modules: | $(FUZZ_CHAINS)
$(foreach kind,o tidy,$(CHAIN_USERS:%=$(BUILD)/obj/tests/%.$(kind))): \
	private INCLUDES += -DSUBJECT_FOLDER='"$(abspath $(FUZZ_SUBJECTS))"'
FLAGS_OF_chain-fp := -fno-omit-frame-pointer
FLAGS_OF_chain-bare := -Wl,--no-eh-frame-hdr,--build-id=none
FLAGS_OF_chain-debug := -g1 -gz -fno-asynchronous-unwind-tables -fno-unwind-tables \
	-Wl,--no-eh-frame-hdr
$(FUZZ_CHAINS): $(FUZZ_SUBJECTS)/%.so: $(wildcard tests/fuzz/subject/chain.[ch])
	@mkdir -p $(@D)
	$(CC) -I. -O1 -fomit-frame-pointer -fno-stack-protector -fPIC -shared -nostdlib \
		-Wl,-z,noseparate-code,--build-id $(FLAGS_OF_$*) $(filter %.c,$^) -o $@
$(FUZZ_MACH_IMAGE): sampler/mach/image.c | $(BUILD)/requirements-met
	@mkdir -p $(@D)
	$(COMPILE) -Itests/mach/double/include -c $< -o $@

FUZZ_INLINED := $(patsubst %,$(FUZZ_SUBJECTS)/inlined-%.so,4 5 zlib zstd)
$(BUILD)/tests/fuzz/dwarf $(BUILD)/fuzzers/dwarf: | $(FUZZ_INLINED)
$(BUILD)/obj/tests/fuzz/dwarf.o $(BUILD)/obj/tests/fuzz/dwarf.tidy: \
	private INCLUDES += -DSUBJECT_FOLDER='"$(abspath $(FUZZ_SUBJECTS))"'
$(FUZZ_INLINED): $(FUZZ_SUBJECTS)/inlined-%.so: tests/fuzz/subject/inlined.cc
	@mkdir -p $(@D)
	g++ -O2 -fPIC -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro $< -o $@ \
		$(if $(filter z%,$*),-g -Xlinker --compress-debug-sections=$*,-gdwarf-$*)

# $(BUILD)/fuzz is the build folder of a second make, which has the goals after these.
FUZZ_MAKE = $(MAKE) BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link'
.PHONY: fuzz fuzzers $(HARNESSES:%=run-fuzzer-%)
fuzzers:
	@tools/setup.sh build fuzz
	+@$(FUZZ_MAKE) $(QUIETLY) $(FUZZERS:%=$(BUILD)/fuzz/fuzzers/%)

fuzz: fuzzers
	+@$(FUZZ_MAKE) $(QUIETLY) -k $(FUZZERS:%=run-fuzzer-%)

$(HARNESSES:%=$(BUILD)/fuzzers/%): $(BUILD)/fuzzers/%: $(HARNESS_PARTS) \
		$(BUILD)/obj/tests/fuzz/drivers/libfuzzer.o $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $(HARNESS_INPUTS) -o $@

$(HARNESSES:%=run-fuzzer-%): run-fuzzer-%: $(BUILD)/fuzzers/%
	@tests/fuzz/run.sh $< $(BUILD)/runs/$* $$(($(FUZZ_MINUTES) * 60))
