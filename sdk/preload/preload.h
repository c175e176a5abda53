/*
 * The preload library's wrappers of libc share these definitions. They run on whichever thread of
 * the host calls libc, perhaps in a signal handler. docs/internals/sampler.md gives their reasons.
 */
#ifndef RP_SDK_PRELOAD_PRELOAD_H
#define RP_SDK_PRELOAD_PRELOAD_H

#include "sdk/host/preload_interface.h"

#define RP_WRAPPED(X)                                                                              \
    X(pthread_create)                                                                              \
    X(mprotect)                                                                                    \
    X(sigsuspend)                                                                                  \
    X(ppoll)                                                                                       \
    X(__ppoll_chk)                                                                                 \
    X(pselect)                                                                                     \
    X(epoll_pwait)                                                                                 \
    X(epoll_pwait2)                                                                                \
    X(_exit)                                                                                       \
    X(sigaction)                                                                                   \
    X(signal)                                                                                      \
    X(sysv_signal)                                                                                 \
    X(sigaltstack)                                                                                 \
    X(sigprocmask)                                                                                 \
    X(pthread_sigmask)                                                                             \
    X(unshare)                                                                                     \
    X(setns)                                                                                       \
    X(chroot)                                                                                      \
    X(setuid)                                                                                      \
    X(setgid)                                                                                      \
    X(seteuid)                                                                                     \
    X(setegid)                                                                                     \
    X(setreuid)                                                                                    \
    X(setregid)                                                                                    \
    X(setresuid)                                                                                   \
    X(setresgid)                                                                                   \
    X(setgroups)                                                                                   \
    X(initgroups)

#define RP_WRAPPED_ID(name) RP_WRAPPED_##name,
enum rp_wrapped { RP_WRAPPED(RP_WRAPPED_ID) RP_WRAPPED_COUNT };

void *rp_next_function(enum rp_wrapped function);

/* The function that the wrapper of this name hides. */
#define RP_NEXT(name) ((__typeof__(&(name)))rp_next_function(RP_WRAPPED_##name))

/* NULL until the sampler has started, and for good if it does not: wrappers then change nothing. */
extern const struct rp_preload_interface *_Atomic rp_profiler;

/* Turns a mask of the host's into the one that stands for it. Needs `rp_profiler`. */
void rp_mask_to_kernel(sigset_t *set, bool unblocks);

#endif
