# Linux on arm64: the libraries and the observer, cross-built, and their tests on Debian's kernel under qemu.
ARM64 := $(BUILD)/arm64
ARM64_CC := aarch64-linux-gnu-gcc
ARM64_DEBIAN := $(abspath $(ARM64))/debian
# Debian's headers of the other libraries serve any 64-bit CPU.
ARM64_MAKE = $(MAKE) $(QUIETLY) BUILD=$(ARM64) CC=$(ARM64_CC) AR=aarch64-linux-gnu-ar \
	CFLAGS='-O2 -g -mbranch-protection=standard' \
	CPPFLAGS='-idirafter /usr/include -idirafter /usr/include/$(shell $(CC) -print-multiarch)' \
	LDFLAGS=-L$(ARM64_DEBIAN)/root/usr/lib/aarch64-linux-gnu

.PHONY: test-arm64 arm64-libraries lint-arm64
test-arm64:
	@tools/setup.sh build test arm64
	@$(MAKE) $(QUIETLY) all arm64-libraries test-arm64-unwinder
	$(PYTEST) tests/arm64

arm64-libraries: $(ARM64)/debian/fetched
	@+$(ARM64_MAKE) $(ARM64)/librumprof-preload.so $(ARM64)/librumprof-stub.so $(ARM64)/observe

$(BUILD)/observe: $(BUILD)/obj/tests/arm64/observe.o $(REMOTE_OBJECTS) $(BUILD)/librumprof.a
	$(LINK) $^ -l:libz.a -o $@

$(ARM64)/debian/fetched: tests/arm64/fetch.sh
	tests/arm64/fetch.sh $(@D)
	touch $@

include tests/arm64/native/rules.mk

ARM64_SOURCES := $(wildcard sampler/aarch64/*.c sampler/unwind/aarch64/*.c tests/programs/*/*_aarch64.c)
# The handler brings in linux_context.h.
lint-arm64: $(patsubst %.c,$(ARM64)/tidy/%,$(ARM64_SOURCES) sampler/linux/handler.c)
$(ARM64)/tidy/%: %.c $(wildcard sampler/*.h sampler/*/*.h sampler/unwind/aarch64/*.h) .clang-tidy
	clang-tidy --quiet $< -- -std=c11 --target=aarch64-linux-gnu -nostdlibinc -D_GNU_SOURCE -I. \
		-Isdk/include -Isampler/aarch64 -isystem /usr/aarch64-linux-gnu/include -fno-caret-diagnostics
	@mkdir -p $(@D) && touch $@
