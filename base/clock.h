/* These are the units of time and the two clocks, which any thread may read. */
#ifndef RP_BASE_CLOCK_H
#define RP_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define RP_US INT64_C(1000)
#define RP_MS (1000 * RP_US)
#define RP_SECOND (1000 * RP_MS)

/*
 * From now on the monotonic clock is read through `read`. A wrapper of clock_gettime, such as a
 * sanitizer's, is not safe to enter from the signal handler.
 */
void rp_monotonic_use(int (*read)(clockid_t, struct timespec *));

/* Both are safe in a signal handler. */
int64_t rp_monotonic_ns(void);
int64_t rp_epoch_ns(void);

#endif
