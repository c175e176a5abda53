/*
 * This is the memory that a host's stub shares with an observer outside: one sealed memfd, with a
 * page of state and then the queues. The stub writes it on the host's threads, also in the signal
 * handler. Neither side ever waits for the other, and the observer trusts none of it.
 */
#ifndef RP_SAMPLER_LINUX_STUB_PAGE_H
#define RP_SAMPLER_LINUX_STUB_PAGE_H

#include "base/macros.h"
#include "sampler/linux/events.h"

/* Why the stub takes no samples. It never goes back to the first, except from the second. */
enum rp_stub_state {
    RP_STUB_SAMPLES,
    RP_STUB_SIGNAL_TAKEN,    /* the host's handler has to keep the signal, as Go's does */
    RP_STUB_NO_MEMORY,       /* it could not make or map the memfd */
    RP_STUB_KILLED_AT_START, /* the kill switch was on */
    RP_STUB_SANDBOXED,       /* the host installed a seccomp filter that might kill for it */
    RP_STUB_UNWANTED,        /* the process opted out, or the observer has gone */
    RP_STUB_SDK_RULES,       /* librumprof profiles this process */
    RP_STUB_SDK_DENIES,      /* the same, and its consent is denied */
    RP_STUB_STATE_COUNT,
};

/* Besides a period, the observer may set these. */
#define RP_STUB_PERIOD_OFF 0      /* keep a slow timer, whose handler only reads the period again */
#define RP_STUB_PERIOD_NEVER (-1) /* step aside for good */

/* A request is one of these in the upper half, and a thread's id in the lower. 0 is a free slot. */
enum rp_stub_request {
    RP_STUB_ARM = 1, /* a thread that no wrapper saw, and that has the signal open */
    RP_STUB_DISARM,  /* for good: it waits in io_uring_enter, or ended without a word */
};

/*
 * Whether the host had a controlling terminal, and its place in the session then. A process leaves
 * its session only to lead a new one, for good. So that tells the two apart in any pid namespace.
 */
enum rp_stub_terminal {
    RP_STUB_NO_TERMINAL,
    RP_STUB_TERMINAL_AS_MEMBER,
    RP_STUB_TERMINAL_AS_LEADER
};

#define RP_STUB_REQUESTS 32

struct rp_stub_page {
    /* The stub sets the first period, and the observer every later one. */
    _Atomic int64_t period_ns;
    /* The observer sets these, and the next handler on any thread acts on them and clears them. */
    _Atomic uint32_t has_requests, wants_modules;
    _Atomic uint64_t requests[RP_STUB_REQUESTS];
    /* Counted by the handler and zeroed by the observer, at least once a second while it is there.
     */
    _Atomic uint32_t unheard_signals;

    /* The observer's: an rp_stub_terminal. A terminal may send RP_SPARE_SIGNAL. */
    _Atomic uint32_t terminal;
    /* The observer's answer to a stub that could not tell who listens: see rp_observer_proof. */
    _Atomic uint64_t proof;

    /* The stub's. */
    _Atomic uint32_t state;
    _Atomic uint32_t queue_count; /* those that it has mapped */
    /* When it began to exit, and the process's CPU time then. The time is written last. */
    _Atomic int64_t end_ns, end_cpu_ns;
    struct rp_module_event executable; /* whole before the observer hears of the page */

    /* The stub opens each as it maps it. The observer closes them while sampling is off. */
    struct rp_queue_counters counters[RP_MAX_QUEUES];
};

_Static_assert(sizeof(struct rp_stub_page) <= 4 * RP_KIB, "only one page is to be resident");

static inline size_t rp_stub_half_size(unsigned queue)
{
    return queue == 0 ? 640 * RP_KIB : queue == 1 ? 4 * RP_MIB : 16 * RP_MIB;
}

/* The file's size is the offset of a queue that it does not hold: RLIMIT_FSIZE may forbid all. */
static inline size_t rp_stub_queue_offset(unsigned queue)
{
    size_t offset = 64 * RP_KIB; /* the largest size of a page */
    while (queue-- > 0)
        offset += 2 * rp_stub_half_size(queue);
    return offset;
}

#endif
