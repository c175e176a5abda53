/*
 * Decides where in time the fresh copies of some uploads go. send_list.c calls it once, on the main
 * thread of `rumprof send`. It is a plain function of their times.
 */
#ifndef RP_TOOLS_SEND_SCHEDULE_H
#define RP_TOOLS_SEND_SCHEDULE_H

#include <stddef.h>
#include <stdint.h>

#define RP_SCHEDULE_LONGEST_PAUSE_S 600

struct rp_slot {
    int64_t start_ns, end_ns; /* since the epoch, as the upload has them; 0 <= start <= end */
    size_t upload;            /* the caller's */
    int64_t shift_s;
};

/*
 * Sorts the slots by time, and sets the shifts that make the last end just before now_ns. Uploads
 * keep their distance, so that a series stays one, except that a longer pause than the above
 * shrinks to about a second. Returns how many seconds earlier another round must be, not to
 * overlap.
 */
int64_t rp_schedule(struct rp_slot *slots, size_t count, int64_t now_ns);

#endif
