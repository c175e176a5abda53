/* Checks an upload, and a series of them, by the rules in docs/reference/validation.md.
 * Thread-safe. */
#ifndef RP_TOOLS_VALIDATE_VALIDATE_H
#define RP_TOOLS_VALIDATE_VALIDATE_H

#include "proto/profile.h"
#include "tools/validate/findings.h"

/* All are borrowed. */
struct rp_validation_input {
    const void *pprof; /* plain or gzip */
    size_t pprof_size;
    const char *event; /* event.json, or NULL */
    size_t event_size;
    const char *rum_events; /* rum-mobile-events.json, or NULL */
    size_t rum_events_size;
};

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

/* A zeroed one is empty. */
struct rp_validation {
    struct rp_findings findings;
    bool is_readable; /* it could be parsed, so the figures below hold */
    int64_t samples;
    int64_t wall_ns, cpu_ns; /* -1 without that sample type */
    struct rp_validated_window window;
};

/*
 * Fills a zeroed `validation`; free it whatever the result. Bad input gives findings, so the only
 * failure is -ENOMEM. `parsed` may be NULL; else it is an empty profile that receives what was
 * read, which saves parsing it again. Free it too.
 */
int rp_validate(const struct rp_validation_input *input, struct rp_validation *validation,
                struct rp_profile *parsed);
void rp_validation_free(struct rp_validation *validation);

/*
 * Checks how the windows of each process follow one another. They may come in any order and from
 * many processes. Each finding is added to the later upload that it concerns. 0 or -ENOMEM.
 */
int rp_validate_series(struct rp_validation *validations, size_t count);

/* For storing a window, to check its series later. NULL without memory. */
json_t *rp_validated_window_json(const struct rp_validated_window *window);
/* False when it is not what the function above wrote; the window then joins no series. */
bool rp_validated_window_load(struct rp_validated_window *window, json_t *json);

/* Datadog's iOS SDK writes "session.id", and its published schema has "session": {"id"}. */
json_t *rp_event_member(const json_t *event, const char *group, const char *name);

#endif
