/* What samples and looks found of one thread, which accounting turns into slices. */
#ifndef RP_EXPORTER_OBSERVATIONS_H
#define RP_EXPORTER_OBSERVATIONS_H

#include "spool/format/window.h"

struct rp_observation {
    uint32_t stack;
    int64_t end_ns, weight_ns;
    uint32_t labels;
    bool is_wait;        /* its weight is how long it lasted */
    bool is_partial;     /* the time is somewhere under `stack`, which may be 0 */
    int64_t interval_ns; /* as in a slice */
    enum rp_sample_origin origin;
    enum rp_wait wait;
    uint32_t holder;
    int64_t view_ns;  /* as in a slice */
    int64_t woken_ns; /* of a wait: at its end, the thread was already queued for a CPU */
};

/* In order of time. */
struct rp_observations {
    RP_ARRAY(struct rp_observation) list;
    double weight_ns;
};

#endif
