/*
 * An upload's place in the series of windows from its process. rp_validate fills it in on its
 * caller's thread. The intake stores it as JSON, and can then check a series without the profiles.
 */
#ifndef RP_TOOLS_VALIDATE_SERIES_WINDOW_H
#define RP_TOOLS_VALIDATE_SERIES_WINDOW_H

#include "tools/validate/subject.h"

/* What the rules for a series need of an upload. It holds no pointer. */
struct rp_validated_window {
    char runtime_id[64]; /* empty when it is not one window of one process */
    char kind[17];       /* a digest of other tools' sample types: each kind is a series */
    int64_t sequence;    /* profile_seq, or -1 */
    int64_t start_epoch_ns, end_epoch_ns;       /* by the device's clock */
    int64_t part_first, part_count, part_total; /* samples of a split profile; else all 0 */
    int64_t cpu_ns, expected_cpu_ns;            /* the second is the kernel's, or -1 */
    bool is_rumprof, explains_gap_before, explains_gap_after;
};

void rp_describe_window(const struct rp_subject *subject, struct rp_validated_window *window);

/* For storing a window, to check its series later. NULL without memory. */
json_t *rp_validated_window_json(const struct rp_validated_window *window);
/* False when it is not what the function above wrote; the window then joins no series. */
bool rp_validated_window_load(struct rp_validated_window *window, json_t *json);

#endif
