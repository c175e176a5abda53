/*
 * This source samples running threads with perf_event, for an observer outside and on its thread.
 * It opens an event for each thread that computes and is not timed by a stub, and never a
 * machine-wide one.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_PERF_SOURCE_H
#define RP_SAMPLER_LINUX_REMOTE_PERF_SOURCE_H

#include "sampler/linux/remote/remote_state.h"

extern const struct rp_source_ops rp_perf_source;

/*
 * NULL if this process may use perf. Otherwise a constant: a sentence that says what refuses it and
 * what would allow it. Under a seccomp filter, the first call tries it in a throwaway child, which
 * sends no SIGCHLD.
 */
const char *rp_perf_refusal(void);
/*
 * The machine's first event takes some 20 ms to open, in which a program would run unsampled. This
 * spends that time now, and holds for a second. Any process may call it.
 */
void rp_perf_warm_up(void);
/* As the observer stops: closes all of its process's events. */
void rp_perf_close(struct rp_observer *observer);

#endif
