/*
 * The signals that rumprof uses, and the kernel's forms of an action and a set. The handler,
 * the host's threads and the sampler's thread share these definitions.
 */
#ifndef RP_SAMPLER_LINUX_SIGNALS_H
#define RP_SAMPLER_LINUX_SIGNALS_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Ignored by default, so it cannot kill a host after exec. */
#define RP_SIGNAL SIGURG
/* Likewise. The stub's, for a thread that keeps the host's own RP_SIGNAL pending. */
#define RP_SPARE_SIGNAL SIGWINCH
/* In the kernel's form of a signal set. */
#define RP_SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* The C library's set is larger than the kernel's, and begins with it. */
static inline uint64_t rp_signal_bits(const sigset_t *set)
{
    return *(const uint64_t *)set;
}

/*
 * Under the wrappers, a thread that the host believes to block RP_SIGNAL blocks this one
 * instead, which the kernel never sends. So the belief is saved, restored and inherited with the
 * real mask: by handlers, siglongjmp, setcontext, new threads, fork and exec.
 */
#define RP_STAND_IN_SIGNAL SIGSTKFLT

static inline uint64_t rp_mask_with_stand_in(uint64_t mask)
{
    const uint64_t bit = RP_SIGNAL_BIT(RP_SIGNAL);
    return mask & bit ? (mask & ~bit) | RP_SIGNAL_BIT(RP_STAND_IN_SIGNAL) : mask;
}

/* A set made by sigfillset, which names the stand-in without meaning it. */
static inline bool rp_mask_is_nearly_full(uint64_t mask)
{
    return __builtin_popcountll(mask) > 32;
}

/* As rt_sigaction takes it. */
struct rp_kernel_action {
    uint64_t handler, flags, restorer, mask;
};

#endif
