/* What the wrappers share, and the end of a process. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "sdk/preload/wrappers.h"

const struct rp_preload_interface *_Atomic rp_profiler;

/* Tells librumprof's constructor, which runs first, to leave the start to ours. */
RP_EXPORT const char rumprof_preload_is_loaded = 1;
extern const char rp_wrappers_mark __attribute__((alias("rumprof_preload_is_loaded")));

static void *_Atomic found[RP_WRAPPED_COUNT];
static _Atomic bool has_found_all;

void *rp_find_next(const char *name)
{
    void *address = dlsym(RTLD_NEXT, name);
    /* A failure must not show in the host's next dlerror. */
    if (!address)
        dlerror();
    return address;
}

void *rp_next_function(enum rp_wrapped function)
{
#define NAME(name) #name,
    static const char *const names[] = {RP_WRAPPED(NAME)};
    if (!has_found_all && !found[function])
        found[function] = rp_find_next(names[function]);
    return found[function];
}

void rp_wrappers_prepare(void)
{
    for (enum rp_wrapped function = 0; function < RP_WRAPPED_COUNT; function++)
        rp_next_function(function);
    has_found_all = true;
}

void rp_wrappers_start(const struct rp_preload_interface *profiler)
{
    if (profiler->start(profiler->revision == RP_PRELOAD_REVISION))
        rp_wrappers_serve(profiler);
}

/* Shells and forked workers end this way, and would otherwise lose their last moments. */
RP_EXPORT void _exit(int status)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    if (profiler)
        profiler->stop();
    RP_NEXT(_exit)(status);
    __builtin_unreachable();
}

RP_EXPORT void _Exit(int status)
{
    _exit(status);
}
