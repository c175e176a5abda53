/*
 * A sample filter cuts one profile down to a view, a session, a time range and some sample types.
 * merge.c applies it to each upload, on the connection's thread.
 */
#ifndef RP_TOOLS_INTAKE_PAGES_SAMPLE_FILTER_H
#define RP_TOOLS_INTAKE_PAGES_SAMPLE_FILTER_H

#include <jansson.h>

#include "proto/profile.h"

struct rp_sample_filter {
    const char *view, *session; /* NULL: any */
    int64_t from_ns, until_ns;
    const json_t *types; /* as rp_common_type_text gives them, in the order wanted */
};

/* What the merged profile's comments must tell its reader. */
struct rp_sample_losses {
    bool is_partial; /* samples, or a part of the profile's time span, were left out */
    bool cut_samples;
    bool lacks_views, lacks_times; /* so samples that may belong were left out */
};

/*
 * The profile's start and duration must be set. Afterwards it can only be merged or freed.
 * Returns 0 or -ENOMEM.
 */
int rp_sample_filter_apply(struct rp_profile *profile, const struct rp_sample_filter *filter,
                           struct rp_sample_losses *losses);

/* Overwrites one sample, and its values, with another. */
void rp_sample_move(struct rp_profile *profile, size_t from, size_t to);

#endif
