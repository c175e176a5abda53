/*
 * The wrappers of libc, which the preload library and the stub both hold, share these definitions.
 * They run on whichever thread of the host calls libc, perhaps in a signal handler.
 * docs/internals/sampler.md gives their reasons.
 */
#ifndef RP_SDK_PRELOAD_WRAPPERS_H
#define RP_SDK_PRELOAD_WRAPPERS_H

#include "sdk/host/preload_interface.h"

#define RP_WRAPPED(X)                                                                              \
    X(pthread_create)                                                                              \
    X(thrd_create)                                                                                 \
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
    X(__sysv_signal)                                                                               \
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

/* dlsym for the next definition, which leaves no error behind. */
void *rp_find_next(const char *name);
void *rp_next_function(enum rp_wrapped function);

/* The function that the wrapper of this name hides. */
#define RP_NEXT(name) ((__typeof__(&(name)))rp_next_function(RP_WRAPPED_##name))

/* Finds them all now, because a wrapper may first be called in a signal handler. */
void rp_wrappers_prepare(void);
/* Starts librumprof, and makes the wrappers serve it if it needs them. */
void rp_wrappers_start(const struct rp_preload_interface *profiler);

/* This library's own rumprof_preload_is_loaded, which another's may hide. */
extern const char rp_wrappers_mark;

/* The stub may withdraw it, so each wrapper reads it once. They then only mend masks. */
extern const struct rp_preload_interface *_Atomic rp_profiler;

/* Sets `rp_profiler`, and catches up with what the host has done before. */
void rp_wrappers_serve(const struct rp_preload_interface *profiler);
/* The host has set that signal's action, perhaps to one that takes the sampler's signal. */
void rp_wrappers_follow_action(int signal);
/* Once it is the host's, this makes the caller and the host's handlers block it for real. */
void rp_wrappers_restore_masks(void);

/* Whether a handler of the host's may run on an alternate stack that has no room for a sample. */
bool rp_wrappers_have_small_stack(void);

/* Calls a function such as sigprocmask for the host. */
typedef int rp_mask_function(int how, const sigset_t *set, sigset_t *old);
int rp_change_mask(rp_mask_function *change, int how, const sigset_t *set, sigset_t *old);
/* Turns a mask of the host's into the one that stands for it. */
void rp_mask_to_kernel(const struct rp_preload_interface *profiler, sigset_t *set, bool unblocks);

/* Each of the two libraries defines these. */
void rp_before_new_thread(void);
void rp_before_blocking(const sigset_t *set);
void rp_after_mask_change(void);
void rp_after_action_change(int signal);
/* These enclose a wait with a mask of its own. The second takes what the first returned. */
int64_t rp_before_masked_wait(void);
void rp_after_masked_wait(int64_t timer);
/* Whether the calling thread's timer sends RP_SPARE_SIGNAL. */
bool rp_has_spare_timer(void);
/*
 * These enclose a call that reads or sets the action of `signal`, so that it never meets ours for
 * RP_SPARE_SIGNAL. The second follows only if the first returned true.
 */
bool rp_lend_spare_signal(int signal);
void rp_reclaim_spare_signal(void);

#endif
