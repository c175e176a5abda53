# Linux with musl: the libraries, built with musl-gcc, and the hazard and accuracy tests on them.
MUSL := $(BUILD)/musl
MUSL_MAKE = $(MAKE) BUILD=$(MUSL) CC=musl-gcc WITH_CURL=0 WITH_DWARF=0 \
	CPPFLAGS=-I$(MUSL)/debian LDFLAGS=-L$(MUSL)/debian
ON_MUSL = PYTHONPATH=tests $(PYTEST) -p support -p support.on_musl

.PHONY: test-musl musl-libraries lint-musl
test-musl:
	@tools/setup.sh build test
	@$(MAKE) $(QUIETLY) all musl-libraries
	$(ON_MUSL) tests/e2e/test_hazards_*.py tests/musl $(SIDE_BY_SIDE)
	$(ON_MUSL) tests/accuracy

musl-libraries: $(MUSL)/debian/libfortified.a
	@+$(MUSL_MAKE) -s $(addprefix $(MUSL)/,librumprof-preload.so librumprof.a librumprof-service.a)

# Debian has the light service's libraries only for glibc. Their archives lack just a few of its
# functions, so each library here is a linker script that adds those.
$(MUSL)/debian/libfortified.a: tests/programs/musl/fortified.c
	@mkdir -p $(@D)
	ln -sf $(addprefix /usr/include/,jansson*.h mbedtls protobuf-c psa zconf.h zlib.h) $(@D)
	for name in jansson mbedcrypto protobuf-c z; do \
		echo "INPUT($$($(CC) -print-file-name=lib$$name.a) -lfortified)" >$(@D)/lib$$name.a; done
	musl-gcc -O2 -fPIC -c $< -o $(@:.a=.o)
	$(AR) rcs $@ $(@:.a=.o)

MUSL_SOURCES := $(wildcard sampler/linux/musl/*.c tests/programs/musl/*.c)
lint-musl: $(patsubst %.c,$(MUSL)/tidy/%,$(MUSL_SOURCES))
$(MUSL)/tidy/%: %.c $(wildcard sampler/*.h sampler/linux/*.h sampler/linux/musl/*.h) .clang-tidy
	musl-gcc -std=c11 $(INCLUDES) $(WARNINGS) -Werror -fsyntax-only $<
	clang-tidy --quiet $< -- -std=c11 -nostdlibinc $(INCLUDES) \
		-isystem /usr/include/$(ARCH)-linux-musl -fno-caret-diagnostics
	@mkdir -p $(@D) && touch $@
