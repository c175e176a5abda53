/*
 * Takes users' home folders, and their names in paths, out of what is uploaded; see
 * docs/reference/privacy.md. The service's threads and `rumprof send` call it. It is applied just
 * before a request, so that the spool's files and local profiles keep paths that open.
 *
 * A list of homes is a buffer of paths, each ended by a NUL. Check its `failed`.
 */
#ifndef RP_TRANSPORT_HOMES_H
#define RP_TRANSPORT_HOMES_H

#include "spool/format/entry.h"

/* Adds this process's and this machine's. It reads the environment. */
void rp_homes_find(struct rp_buffer *homes);

/* Adds those that an uncompressed pprof shows, such as its builder's. */
void rp_homes_learn(struct rp_buffer *homes, struct rp_bytes pprof);

/* Appends an uncompressed pprof. Only its strings change, and nothing if it is no protobuf. */
void rp_homes_hide_in_pprof(const struct rp_buffer *homes, struct rp_bytes pprof,
                            struct rp_buffer *out);

/* Appends an app's own words, or JSON that holds them. A route such as /home/feed is no home. */
void rp_homes_hide_in_text(const struct rp_buffer *homes, struct rp_bytes text,
                           struct rp_buffer *out);

#endif
