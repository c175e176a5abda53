/*
 * The profile under validation, and the groups of rules that judge it, each in a file of its own.
 * rp_validate runs them one after another on its caller's thread.
 */
#ifndef RP_TOOLS_VALIDATE_SUBJECT_H
#define RP_TOOLS_VALIDATE_SUBJECT_H

#include "proto/profile.h"
#include "spool/format/entry.h"
#include "tools/validate/findings.h"

/* The files of one upload. All are borrowed, and one that is absent has no data. */
struct rp_validation_input {
    struct rp_bytes pprof;             /* plain or gzip */
    struct rp_bytes event, rum_events; /* event.json and rum-mobile-events.json */
};

struct rp_time_column {
    int index; /* of the sample type, or -1 */
    int64_t unit_ns, total_ns;
    bool is_nominal; /* it counts ticks of one length, and was not measured */
};

struct rp_subject {
    const struct rp_profile *profile;
    struct rp_findings *findings;
    bool is_rumprof;
    struct rp_time_column wall, cpu;
    int64_t first_sample_ns, last_sample_ns; /* since the epoch; 0 without timestamps */
    int64_t event_start_ns, event_end_ns;    /* 0 without a valid event */
    json_t *event_tags;                      /* an object of key to value, or NULL */
};

/* 0 for a column that is absent. */
int64_t rp_sample_ns(const struct rp_subject *subject, const struct rp_time_column *column,
                     size_t sample_index);

/* How many values the profile's comments give a tag; `last` receives one. */
size_t rp_subject_count_tag(const struct rp_subject *subject, const char *key, const char **last);

/* The profile's only value for the tag, or else, if it has none, the event's. May be NULL. */
const char *rp_subject_tag(const struct rp_subject *subject, const char *key);

/* Datadog's iOS SDK writes "session.id", and its published schema has "session": {"id"}. */
json_t *rp_event_member(const json_t *event, const char *group, const char *name);

/* How far another tool's clocks may lie from a window of this length. */
int64_t rp_foreign_slack_ns(int64_t duration_ns);

/* What the samples should add up to by the kernel's total, or -1. */
int64_t rp_expected_cpu_ns(const struct rp_subject *subject);
void rp_compare_cpu_total(struct rp_findings *findings, int64_t cpu_ns, int64_t expected_ns);

/* For each location's id, whether it is a wait. NULL without memory; else free it. */
uint8_t *rp_waits_classify(const struct rp_profile *profile);

/* The location of the wait that the stack ends in, or 0. */
uint32_t rp_waits_find(const struct rp_profile *profile, const uint8_t *kinds, uint32_t stack);

/* Takes plain bytes. False when they cannot be read as a profile. */
bool rp_check_structure(const uint8_t *bytes, size_t size, struct rp_findings *findings);
void rp_check_event(struct rp_subject *subject, const struct rp_validation_input *input);
void rp_check_rum_events(struct rp_findings *findings, const json_t *event, struct rp_bytes text);
void rp_check_stackless(const struct rp_subject *subject);
void rp_check_threads(const struct rp_subject *subject);
void rp_check_totals(const struct rp_subject *subject);

#endif
