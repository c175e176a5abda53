/*
 * This decides which of the watched threads' work is a hang. It leaves out the time in which the
 * whole process stood still, or nothing was sampled. The loop keeps one on the sampler's thread,
 * and a zeroed one is ready. Times are on the monotonic clock.
 */
#ifndef RP_SAMPLER_HANG_DETECTOR_H
#define RP_SAMPLER_HANG_DETECTOR_H

#include "base/uuid.h"
#include "sampler/watchdog.h"

struct rp_hang {
    char id[RP_UUID_SIZE]; /* empty until it has been reported */
    uint64_t thread;
    int64_t start_ns, end_ns;
    bool has_ended;
};

struct rp_hang_detector {
    int64_t since_ns;                    /* no earlier time counts */
    int64_t finished_ns[RP_MAX_WATCHED]; /* the start of the last work that each slot queued */
    struct rp_watched_work {
        int64_t start_ns; /* as its thread said; 0 for none */
        int64_t excused_ns;
        struct rp_hang hang; /* that it is or may become, as far as it was seen */
    } works[RP_MAX_WATCHED];
};

/* What has happened since the last step. */
struct rp_hang_step {
    int64_t now_ns;
    int64_t frozen_ns; /* for so long up to now, the process may have been stopped */
    bool is_last;      /* before a break in sampling, or a new session: open hangs end here */
    /* Called when a hang is found, unless it is over by then, and again when it ends. */
    void (*report)(void *context, const struct rp_hang *hang);
    void *context;
};

/* Returns how many hangs were lost, because they came too fast. */
uint64_t rp_hang_detector_step(struct rp_hang_detector *detector, const struct rp_hang_step *step);

/* Sampling begins now, so all earlier work is no hang. */
void rp_hang_detector_restart(struct rp_hang_detector *detector, int64_t now_ns);

#endif
