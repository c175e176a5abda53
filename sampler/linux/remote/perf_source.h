/*
 * This is what the perf source needs for a process outside, on the observer's thread, and what the
 * commands ask about perf.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_PERF_SOURCE_H
#define RP_SAMPLER_LINUX_REMOTE_PERF_SOURCE_H

#include "sampler/linux/perf_source.h"
#include "sampler/linux/remote/remote_state.h"

extern const struct rp_perf_ops rp_remote_perf_ops;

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

#endif
