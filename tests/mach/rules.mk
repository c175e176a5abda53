# `make test-mach`: what can be proved about Darwin without a Mac. zig brings Apple's headers and
# libSystem's list of symbols, and links Mach-O.
MACH := $(BUILD)/mach
MACH_CPUS := aarch64 x86_64
INSTALLED_ZIG := $(abspath $(BUILD))/zig/bin/zig
ZIG ?= $(or $(shell command -v zig),$(INSTALLED_ZIG))
ZIG_READY := $(filter $(INSTALLED_ZIG),$(ZIG))
export ZIG_GLOBAL_CACHE_DIR ?= $(abspath $(MACH))/cache
export ZIG_LOCAL_CACHE_DIR ?= $(ZIG_GLOBAL_CACHE_DIR)

$(INSTALLED_ZIG):
	@command -v micromamba >/dev/null || { echo 'This needs zig 0.15: put it on PATH, name it' \
		'with ZIG=, or install micromamba, which then fetches it from conda-forge.' >&2; exit 1; }
	@echo 'Installing zig from conda-forge into $(BUILD)/zig' >&2
	@rm -rf $(BUILD)/zig
	@micromamba create -q -y -p $(abspath $(BUILD))/zig --override-channels -c conda-forge zig=0.15

# The service's libraries are Debian's: their headers, apart from Linux's, and a stub of their exports.
MACH_PACKAGES := $(MACH)/packages
MACH_STUBS := $(patsubst %,$(MACH_PACKAGES)/lib%.tbd,curl jansson mbedcrypto protobuf-c z)
$(MACH_PACKAGES)/lib%.tbd: tests/mach/stub_library.sh
	CC='$(CC)' $< $* $(@D)

# $(MACH)/CPU is the build folder of a second make, which runs as it would on a Mac.
mach_make = $(MAKE) BUILD=$(MACH)/$(1) CC='$(ZIG) cc -target $(1)-macos.13.0' AR='$(ZIG) ar' WERROR=1 \
	CFLAGS='-O2 -g' CPPFLAGS='-isystem $(MACH_PACKAGES)' LDFLAGS=-L$(MACH_PACKAGES)
# Linux's tests cover the service's optimized code, and this takes a fraction of the time.
mach_make_service = $(mach_make) CFLAGS='-O0 -g0 -fno-sanitize=undefined'
$(foreach cpu,$(MACH_CPUS),$(eval $(MACH)/$(cpu)/obj/%.o: mach-tools ; +@$$(call mach_make,$(cpu)) $$@))

.PHONY: mach-tools $(MACH_CPUS:%=mach-libraries-%) test-mach test-darwin lint-darwin
mach-tools: $(ZIG_READY)
	@$(ZIG) version >/dev/null || { echo 'ZIG=$(ZIG) does not run: name zig 0.15.' >&2; exit 1; }
$(MACH_CPUS:%=mach-libraries-%): mach-libraries-%: mach-tools $(MACH_STUBS)
	+@$(call mach_make,$*) $(MACH)/$*/librumprof.dylib $(MACH)/$*/librumprof.a
	+@$(call mach_make_service,$*) WITH_CURL=0
	@cp $(MACH)/$*/librumprof-service.dylib $(MACH)/$*/light-service.dylib
	+@$(call mach_make_service,$*) WITH_CURL=1

DARWIN_SOURCES := $(wildcard base/darwin/*.c sampler/mach/*.c sdk/host/darwin/*.c)
APPLE_HEADERS = $(shell $(ZIG) env | sed -n 's/.*lib_dir[" =:]*\([^"]*\)".*/\1/p')/libc/include/any-macos-any
lint-darwin: $(DARWIN_SOURCES:%.c=$(MACH)/tidy/%)
$(MACH)/tidy/%: %.c $(wildcard $(addsuffix /*.h,base base/darwin sampler sampler/mach)) .clang-tidy | mach-tools
	clang-tidy --quiet $< -- -std=c11 --target=$(if $(findstring arm64,$<),arm64,x86_64)-apple-macos13 \
		-nostdlibinc -I. -Isdk/include -I$(CPU_HEADERS_darwin) -isystem $(APPLE_HEADERS) \
		-fno-caret-diagnostics
	@mkdir -p $(@D) && touch $@

# What can of Darwin's code also runs on Linux, under its own tests, the spool's and the service's.
on_linux = $(patsubst %,$(MACH)/on-linux/%.o,$(1))
ON_LINUX_SERVICE := $(call on_linux,$(addprefix base/darwin/,copies folder_watch images posix))
ON_LINUX_OBJECTS := $(ON_LINUX_SERVICE) \
	$(call on_linux,$(addprefix base/darwin/,descriptors files listing process) sampler/mach/os)
ON_LINUX_TESTS := $(patsubst %.c,$(MACH)/on-linux/%,$(wildcard tests/mach/on_linux/test_*.c \
	tests/unit/spool/test_*.c tests/unit/service/test_*.c))
$(MACH)/on-linux/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -Itests/mach/on_linux $(DOUBLE_HEADERS) -include tests/mach/on_linux/darwin.h -c $< -o $@
$(ON_LINUX_TESTS): $(MACH)/on-linux/%: $(BUILD)/obj/%.o $(ON_LINUX_OBJECTS) $(BUILD)/unit-support.a \
		$(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) $^ $(TOOL_LIBS) -lcmocka -o $@
$(MACH)/on-linux/app: $(BUILD)/obj/tests/mach/on_linux/app.o $(ON_LINUX_SERVICE) \
		$(call on_linux,sdk/host/darwin/loader sdk/host/darwin/single_instance) \
		$(BUILD)/librumprof.a $(BUILD)/librumprof-service.a
	$(LINK) $^ $(SERVICE_LIBS) -o $@

test-darwin: $(MACH_CPUS:%=mach-libraries-%) $(ON_LINUX_TESTS) $(MACH)/on-linux/app
	@set -e; for test in $(ON_LINUX_TESTS); do echo $$test; timeout 120 $$test; done
	ZIG='$(ZIG)' $(PYTEST) tests/mach

test-mach:
	@tools/setup.sh build test mach
	@$(MAKE) $(QUIETLY) test-darwin
	@$(MAKE) $(QUIETLY) test-mach-double

-include tests/mach/double.mk
-include $(wildcard $(MACH)/on-linux/*/*/*.d $(MACH)/on-linux/*/*/*/*.d)
