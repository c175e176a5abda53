# The test goals, which docs/internals/testing.md describes.
.PHONY: test test-programs test-picked test-unit test-root test-stress test-accuracy test-peers \
	test-packages test-sanitized replay

WITH_BUILD = TEST_BUILD='$(abspath $(BUILD))'
PYTEST = $(WITH_BUILD) $(PYTHON) -m pytest $(PYTEST_FLAGS)
# Most end-to-end tests spend their time waiting.
SIDE_BY_SIDE = -n $(shell expr 2 \* $(shell nproc) + 1)
DETERMINISTIC := tests/structure tests/unit tests/replay tests/compat
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# tests/unit/FOLDER/test_NAME.c is a cmocka program; other C files there are shared by all of them.
UNIT_SOURCES := $(wildcard tests/unit/*/*.c)
UNIT_MAINS := $(wildcard tests/unit/*/test_*.c)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(UNIT_MAINS))
$(BUILD)/unit-support.a: $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(UNIT_MAINS),$(UNIT_SOURCES)))
$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/unit-support.a $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) $^ $(TOOL_LIBS) -lcmocka -o $@

test:
	@tools/setup.sh build test
	@$(MAKE) $(QUIETLY) test-programs
ifeq ($(PYTEST_FLAGS),)
	$(PYTEST) $(DETERMINISTIC) $(SIDE_BY_SIDE)
	$(PYTEST) tests/e2e -m 'not root' $(SIDE_BY_SIDE)
else
	@$(MAKE) test-picked
endif

test-programs: all musl-libraries $(UNIT_TESTS)

# In one round, which fails when the flags pick no test.
test-picked: test-programs
	$(PYTEST) $(DETERMINISTIC) tests/e2e $(SIDE_BY_SIDE)

test-root:
	@tools/setup.sh build test
	@$(MAKE) $(QUIETLY) all musl-libraries
	$(PYTEST) tests/e2e -m root $(SIDE_BY_SIDE)

test-stress:
	@tools/setup.sh build test
	@$(MAKE) $(QUIETLY) all
	$(PYTEST) tests/stress -n 3 --dist loadfile

test-accuracy:
	@tools/setup.sh build test peers
	@$(MAKE) $(QUIETLY) all musl-libraries
	$(PYTEST) tests/accuracy

replay: all
	@$(WITH_BUILD) PYTHONPATH=tests $(PYTHON) -B -m support.replay '$(WINDOWS)' $(BUILD)/replay

test-peers:
	@tools/setup.sh build test peers bench
	@$(MAKE) $(QUIETLY) all bench-programs $(BUILD)/dd-trace/installed $(BUILD)/python/bin/python3.12
	$(PYTEST) tests/peers

# The first Python that warns when a process with threads forks. Debian 12 has only 3.11.
$(BUILD)/python/bin/python3.12:
	rm -rf $(BUILD)/python
	if python=$$($(PYTHON) -c 'import sys; assert sys.version_info >= (3, 12); print(sys.executable)' 2>/dev/null); \
	then mkdir -p $(@D) && ln -s "$$python" $@; \
	elif command -v micromamba >/dev/null; \
	then micromamba create -q -y -p $(abspath $(BUILD))/python --override-channels -c conda-forge python=3.12; \
	else echo 'This needs Python 3.12: install micromamba, which then fetches it from conda-forge.' >&2; exit 1; fi

# Another vendor's client, as it is published. Its native parts come built.
$(BUILD)/dd-trace/installed: $(wildcard tests/peers/dd-trace/package*.json)
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@

test-packages:
	@tools/setup.sh build test deb packages
	@$(MAKE) $(QUIETLY) all dist
	$(PYTEST) tests/packages

test-unit: $(UNIT_TESTS)
	$(PYTEST) tests/unit -n $(shell nproc)

test-sanitized:
	@tools/setup.sh build test
	@$(MAKE) $(QUIETLY) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' test-unit

include tests/arm64/rules.mk
include tests/compat/rules.mk
include tests/fresh/rules.mk
include tests/fuzz/rules.mk
include tests/mach/rules.mk
include tests/musl/rules.mk
include tests/pyroscope/rules.mk
include tests/soak/rules.mk
include tests/unit/faults/rules.mk
