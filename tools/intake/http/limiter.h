/*
 * The limiter bounds memory: only a few requests of each class do their work at once, and none
 * waits for a client while it has a slot. The handlers call it on the connection's thread, and
 * intake.c cancels it to stop them.
 */
#ifndef RP_TOOLS_INTAKE_HTTP_LIMITER_H
#define RP_TOOLS_INTAKE_HTTP_LIMITER_H

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum rp_work_class {
    RP_WORK_SMALL_UPLOADS,
    RP_WORK_LARGE_UPLOADS,
    RP_WORK_LISTS,
    RP_WORK_PROFILES, /* downloads, merges and the page's data */
    RP_WORK_COUNT,
};

struct rp_limiter {
    sem_t slots[RP_WORK_COUNT];
    int cancelled; /* an eventfd */
};

/* Destroy it whatever the result. */
int rp_limiter_init(struct rp_limiter *limiter, struct rp_error *error);
void rp_limiter_destroy(struct rp_limiter *limiter);

/* Waits for a slot; release it whatever the result. -ECANCELED: the intake is stopping. */
int rp_limiter_acquire(struct rp_limiter *limiter, enum rp_work_class work, struct rp_error *error);
void rp_limiter_release(struct rp_limiter *limiter, enum rp_work_class work);

/* Returns false, at once, when the limiter is cancelled. */
bool rp_limiter_sleep(const struct rp_limiter *limiter, int64_t duration_ns);
void rp_limiter_cancel(struct rp_limiter *limiter);

#endif
