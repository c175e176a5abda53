# The stub loads under any C library, so it has objects of its own and no versioned import.
STUB_SOURCES := $(wildcard sdk/stub/*.c) $(filter-out %/preload.c,$(wildcard sdk/preload/*.c)) \
	$(addprefix sampler/linux/,elf_image.c glibc/libc.c handler.c host_signal.c life_event.c memory.c \
		mounts.c procfs.c queue.c stack_bounds.c timer.c) \
	base/clock.c base/format.c base/sys.c base/linux/sys.c base/linux/system.c flags/flags.c
STUB_OBJECTS := $(STUB_SOURCES:%.c=$(BUILD)/obj/stub/%.o)
# Always optimized: a thread's start must end in a tail call, and the handler has little stack.
STUB_FLAGS := -O2 -U_FORTIFY_SOURCE -fno-sanitize=all -fno-stack-protector -fno-lto \
	-fno-profile-arcs $(if $(filter aarch64,$(ARCH)),-mno-outline-atomics)

$(BUILD)/obj/stub/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(STUB_FLAGS) -include sdk/stub/weak.h -c $< -o $@

# Before 2.34, glibc has dlsym in libdl. An auxiliary library may be missing, as in a minimal root.
$(BUILD)/librumprof-stub.so: $(STUB_OBJECTS)
	$(filter-out -pthread,$(LINK)) $(STUB_FLAGS) -shared -nostdlib $^ -lgcc \
		-Wl,-soname,$(@F),-z,nodelete,-z,undefs,--auxiliary,libdl.so.2 -o $@

-include $(STUB_OBJECTS:.o=.d)
