/*
 * Carries out `rumprof send --fresh`: moves an upload in time and gives it new ids, in the same way
 * in each of its parts. The sender and replay.c call it, on the command's main thread.
 */
#ifndef RP_TOOLS_SEND_FRESH_H
#define RP_TOOLS_SEND_FRESH_H

#include "spool/format/entry.h"

struct rp_freshness {
    int64_t shift_s;  /* whole seconds, so that every form of a time keeps its fraction */
    uint64_t salt[2]; /* with the same salt, the same id gets the same new one */
};

/*
 * Rewrites a UUID in place, and leaves other text alone. Its last group stays, since that decides
 * whether a session is sampled.
 */
void rp_fresh_id(const struct rp_freshness *freshness, char *text, size_t size);

void rp_fresh_key(const struct rp_freshness *freshness, struct rp_bytes old,
                  uint8_t key[RP_DIGEST_SIZE]);

/* Leaves a time of 0, which is "none", alone. */
int64_t rp_fresh_time(const struct rp_freshness *freshness, int64_t time, int64_t units_per_second);

/* Appends an event of any form, a list of RUM events, or one view or event. -EBADMSG: no JSON. */
int rp_fresh_json(const struct rp_freshness *freshness, struct rp_bytes json,
                  struct rp_buffer *out);

/* Appends the pprof in the compression that it had. All else in it stays byte for byte. */
int rp_fresh_pprof(const struct rp_freshness *freshness, struct rp_bytes pprof,
                   struct rp_buffer *out, struct rp_error *error);

#endif
