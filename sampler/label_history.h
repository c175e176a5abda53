/*
 * A history holds the labels that one thread has lately replaced, and when. That thread writes it,
 * and never waits. The sampler's thread reads it meanwhile. A zeroed one is empty.
 */
#ifndef RP_SAMPLER_LABEL_HISTORY_H
#define RP_SAMPLER_LABEL_HISTORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RP_MAX_PAST_SNAPSHOT 2128
/* A tick's worth, for a thread that changes a short label every 10 microseconds. */
#define RP_LABEL_HISTORY_SIZE 65536

struct rp_label_history {
    int64_t since_ns;      /* the reader's: no change after this is missing */
    _Atomic uint64_t head; /* of the ring, which holds each snapshot and then its size and time */
    char bytes[RP_LABEL_HISTORY_SIZE + RP_MAX_PAST_SNAPSHOT]; /* a snapshot may overhang */
};

/* Room for a snapshot, which then gets its size and the time until which it held. */
char *rp_label_history_reserve(struct rp_label_history *history);
void rp_label_history_commit(struct rp_label_history *history, size_t size, int64_t until_ns);

/*
 * False, changing nothing, if the labels have not changed since that time. Otherwise it gives those
 * of that time, or none if the history no longer reaches so far.
 */
bool rp_label_history_find(const struct rp_label_history *history, int64_t time_ns, char *snapshot,
                           size_t *size);

#endif
