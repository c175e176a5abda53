# Everything is built into $(BUILD). Plain `make` never installs a package.
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
# With 0, `make libraries` leaves these out of librumprof-service.
WITH_CURL ?= 1
WITH_DWARF ?= $(if $(filter darwin,$(OS)),0,1)
# The system's own Python has the packages that tools/setup.sh installs.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
VERSION := $(shell sed -n 's/.*RP_VERSION "\(.*\)"/\1/p' base/version.h)
MACHINE := $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null))
OS := $(if $(filter apple macos%,$(MACHINE)),darwin,linux)
KERNEL := $(OS:darwin=mach)
ARCH := $(patsubst arm64%,aarch64,$(firstword $(MACHINE)))
# By its headers, since musl-gcc names glibc's target. musl has no macro of its own.
IS_GLIBC = $(shell $(CC) $(CPPFLAGS) -dM -E -include limits.h -xc /dev/null 2>/dev/null | grep -w __GLIBC__)
LIBC := $(if $(filter darwin,$(OS)),libsystem,$(if $(IS_GLIBC),glibc,$(if $(MACHINE),musl,glibc)))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef \
	-Wvla $(if $(WERROR),-Werror)
INCLUDES := -D_GNU_SOURCE -I. -Isdk/include -I$(BUILD)/generated
COMPILE = $(CC) -std=c11 $(INCLUDES) $(CPPFLAGS) $(WARNINGS) -pthread -fPIC -fvisibility=hidden \
	-ffunction-sections -fdata-sections $(CFLAGS) -MMD -MP
define compile
@mkdir -p $(@D)
$(COMPILE) -c $< -o $@
endef
# Bound at load: lazy binding inside a signal handler needs kilobytes of the host's stack.
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--gc-sections,--as-needed,-z,now
ifeq ($(LIBC),musl)
# musl-gcc drops these, which other compilers pass by themselves.
LINK += -Wl,--build-id,--eh-frame-hdr
endif
LINK_SHARED = $(LINK) -shared -Wl,-soname,$(@F),--version-script,$(filter %.map,$^),-z,defs

include sdk/folders.mk
INCLUDES += -I$(CPU_HEADERS_$(OS))
SERVICE_OPTIONS := $(WITH_CURL)$(WITH_DWARF)
ifeq ($(filter 00 01 10 11,$(SERVICE_OPTIONS)),)
$(error WITH_CURL and WITH_DWARF each take 0 or 1)
endif
SERVICE_LIBS = $(shell $(PKG_CONFIG) --libs $(SERVICE_PACKAGES)) $(SERVICE_PLAIN_LIBRARIES:%=-l%) -lm
TOOL_LIBS = $(shell $(PKG_CONFIG) --libs libmicrohttpd sqlite3 liblz4 libpcre2-8 libplist-2.0) $(SERVICE_LIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))
GENERATED := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard proto/*.proto))
COMMON_OBJECTS := $(call objects,$(COMMON_FOLDERS))
HOST_OBJECTS := $(call objects,$(HOST_FOLDERS))
PRELOAD_OBJECTS := $(call objects,sdk/preload)
REMOTE_OBJECTS := $(call objects,sampler/linux/remote tools/observer) $(BUILD)/obj/sdk/stub/hello.o
SERVICE_OBJECTS := $(call objects,$(SERVICE_FOLDERS)) $(GENERATED:.c=.o)
TOOL_OBJECTS := $(call objects,flags/edit $(addprefix tools/,cli cli/* diff fixtures inputs intake intake/* report \
	send validate validate/* viewer why))
ALL_OBJECTS := $(COMMON_OBJECTS) $(HOST_OBJECTS) $(PRELOAD_OBJECTS) $(SERVICE_OBJECTS) $(TOOL_OBJECTS) \
	$(REMOTE_OBJECTS)

LIBRARIES := $(addprefix $(BUILD)/,librumprof.so librumprof.a librumprof-preload.so \
	librumprof-stub.so librumprof-service.so librumprof-service.a)
HELPERS := $(BUILD)/signal-witness $(BUILD)/rumprof-demo-app
CLI_GUIDES := $(BUILD)/rumprof.1 $(BUILD)/rumprof.bash
PRODUCTS := $(LIBRARIES) $(HELPERS) $(BUILD)/rumprof $(CLI_GUIDES)
CHECK_REQUIREMENTS = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' WITH_DWARF=$(WITH_DWARF) \
	SERVICE_PACKAGES='$(SERVICE_PACKAGES)' tools/setup.sh --check
CHECK_ALL = [ $(SERVICE_OPTIONS) = 11 ] || \
	{ echo 'Only `make libraries` can do without libcurl or DWARF.' >&2; exit 1; }; \
	$(CHECK_REQUIREMENTS) all

.DEFAULT_GOAL := all
ifeq ($(OS),darwin)
include sdk/darwin.mk
else ifeq ($(LIBC),musl)
# The stub belongs to the command, which is built for glibc.
LIBRARIES := $(filter-out %-stub.so,$(LIBRARIES))
.DEFAULT_GOAL := libraries
endif

.PHONY: all requirements libraries clean demo
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-print-directory
all: requirements $(PRODUCTS)
# As a goal of its own it comes first. make would put off the file, which is an intermediate one.
requirements: $(BUILD)/requirements-met
libraries: $(LIBRARIES)

# Names what is missing, and the command that installs it, before a compiler stumbles over it.
$(BUILD)/requirements-met:
	@$(CHECK_ALL)
	@mkdir -p $(@D) && touch $@
ifneq ($(SERVICE_OPTIONS),11)
.PHONY: $(BUILD)/requirements-met
endif

# The same for the service alone. It holds the options, so that a change of them links it again.
$(BUILD)/service-options:
	@$(CHECK_REQUIREMENTS) service
	@mkdir -p $(@D) && echo $(SERVICE_OPTIONS) >$@
ifneq ($(shell cat $(BUILD)/service-options 2>/dev/null),$(SERVICE_OPTIONS))
.PHONY: $(BUILD)/service-options
endif

# What a host loads needs only a C compiler.
$(COMMON_OBJECTS) $(HOST_OBJECTS) $(PRELOAD_OBJECTS): $(BUILD)/obj/%.o: %.c
	$(compile)
$(call objects,$(SERVICE_FOLDERS)): $(BUILD)/obj/%.o: %.c | $(BUILD)/service-options $(GENERATED)
	$(compile)
$(BUILD)/obj/%.o: %.c | $(BUILD)/requirements-met $(GENERATED)
	$(compile)

$(BUILD)/generated/%.pb-c.c: %.proto | $(BUILD)/service-options
	@mkdir -p $(@D)
	protoc --c_out=$(BUILD)/generated $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(COMPILE) -c $< -o $@

include sdk/stub/rules.mk
include tools/describe/rules.mk
include tools/viewer/viewer.mk

$(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(COLD_SOURCES:=.c))): COMPILE += $(if $(filter -O2 -O3,$(CFLAGS)),-Os)

# ThreadSanitizer's runtime cannot be entered from a signal that it did not deliver itself.
IN_HANDLER := base/clock sampler/labels $(addprefix sampler/$(OS)/,handler queue host_signal thread_hooks $(LIBC)/libc \
	life_event stack_bounds)
$(IN_HANDLER:%=$(BUILD)/obj/%.o): override CFLAGS += -fno-sanitize=thread

# Its reader races with its writer by design, and checks afterwards.
$(BUILD)/obj/sampler/label_history.o: override CFLAGS += -fno-sanitize=thread

$(LOADER_SOURCES:%=$(BUILD)/obj/%.o): override CFLAGS += -fno-sanitize=all -fno-stack-protector

# Never unloaded: a signal or an exiting thread may still enter it after dlclose. Its code is not
# padded to pages of its own, which would add up to 8 KB.
$(BUILD)/librumprof.so.1: $(HOST_OBJECTS) $(COMMON_OBJECTS) sdk/host/exports.map
	$(LINK_SHARED) -Wl,-z,nodelete,-z,noseparate-code $(filter %.o,$^) -o $@

$(BUILD)/librumprof-preload.so: $(PRELOAD_OBJECTS) $(BUILD)/librumprof.so sdk/preload/exports.map
	$(LINK_SHARED) -Wl,-z,nodelete,-rpath,'$$ORIGIN' $(filter %.o %.so,$^) -o $@

# Nor is this, and so libcurl, in which an abandoned name lookup may still run.
$(BUILD)/librumprof-service.so.1: $(SERVICE_OBJECTS) $(COMMON_OBJECTS) sdk/service/exports.map \
		$(BUILD)/service-options
	$(LINK_SHARED) -Wl,-z,nodelete $(filter %.o,$^) $(SERVICE_LIBS) -o $@

$(BUILD)/%.so: $(BUILD)/%.so.1
	ln -sf $(<F) $@

$(BUILD)/librumprof.a: $(HOST_OBJECTS) $(COMMON_OBJECTS)
$(BUILD)/librumprof-service.a: $(SERVICE_OBJECTS) $(COMMON_OBJECTS) $(BUILD)/service-options
# Every internal function, for the unit tests.
$(BUILD)/internal.a: $(filter-out $(PRELOAD_OBJECTS) %/main.o,$(ALL_OBJECTS)) \
	$(BUILD)/obj/sdk/stub/filter.o
$(BUILD)/%.a:
	rm -f $@
	$(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/rumprof: $(TOOL_OBJECTS) $(REMOTE_OBJECTS) $(BUILD)/librumprof-service.a $(BUILD)/librumprof.a
	$(LINK) $^ $(TOOL_LIBS) -o $@

$(BUILD)/signal-witness: $(call objects,tools/witness)
	$(LINK) $^ -o $@

$(BUILD)/rumprof-demo-app: $(call objects,tools/demo) $(BUILD)/librumprof.a $(BUILD)/librumprof-service.a
	$(LINK) $^ $(SERVICE_LIBS) -o $@

# Most goals install what they lack, and then build in a second make, which can use it.
QUIETLY = -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

demo:
	@tools/setup.sh build
	@echo 'Building rumprof...' && $(MAKE) $(QUIETLY) all
	@$(BUILD)/rumprof demo -o $(BUILD)/demo.pprof

clean:
	rm -rf $(BUILD)

include packaging/rules.mk
include tests/rules.mk
include bench/rules.mk
include tools/lint.mk

-include $(wildcard $(addprefix $(BUILD)/obj/,*/*.d */*/*.d */*/*/*.d */*/*/*/*.d))
