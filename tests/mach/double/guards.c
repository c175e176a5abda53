/*
 * Stands in for the clocks and the rest of the OS, and watches, through the linker's --wrap, for
 * what must not happen while a thread is suspended.
 */
#include <stdlib.h>
#include <sys/types.h>

#include "sampler/os.h"
#include "tests/mach/double/world.h"

#define EPOCH_NS (INT64_C(1700000000) * RP_SECOND)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists. */
#define GUARD(type, name, parameters, arguments)                                                   \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        if (world.suspended)                                                                       \
            world_violate(#name);                                                                  \
        return __real_##name arguments;                                                            \
    }

#define STAND_IN(type, name, value)                                                                \
    type __wrap_##name(void);                                                                      \
    type __wrap_##name(void)                                                                       \
    {                                                                                              \
        return value;                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* double.mk reads the names from these lines. */
GUARD(void *, malloc, (size_t size), (size))
GUARD(void *, calloc, (size_t count, size_t size), (count, size))
GUARD(void *, realloc, (void *old, size_t size), (old, size))
GUARD(void, free, (void *old), (old))
GUARD(int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
GUARD(int, pthread_once, (pthread_once_t * once, void (*run)(void)), (once, run))
GUARD(ssize_t, write, (int fd, const void *bytes, size_t size), (fd, bytes, size))
GUARD(void *, rp_sys_map, (size_t size), (size))
GUARD(void *, rp_sys_remap, (void *old, size_t size, size_t new_size), (old, size, new_size))
GUARD(void, rp_sys_unmap, (void *old, size_t size), (old, size))
GUARD(int, rp_sys_write_all, (int fd, const void *bytes, size_t size), (fd, bytes, size))
GUARD(void, rp_window_writer_add, (void *writer, int type, void *record), (writer, type, record))
STAND_IN(int64_t, rp_monotonic_ns, START_NS + world.now_ns)
STAND_IN(int64_t, rp_epoch_ns, EPOCH_NS + world.now_ns)
STAND_IN(uint64_t, rp_random_seed, 1)

/* The test's own thread sets labels in the name of the first scripted one. */
uint64_t rp_os_thread_id(void)
{
    return world.threads[0].id;
}

uint64_t rp_os_main_thread_id(void)
{
    return world.threads[0].id;
}

bool rp_os_is_last_thread(void)
{
    return false;
}

bool rp_os_may_write_here(void)
{
    return true;
}

void rp_os_wait(_Atomic uint32_t *word, uint32_t value, int64_t timeout_ns)
{
    if (*word == value)
        world.now_ns += timeout_ns;
}
