/*
 * An expected_profile.json of Datadog's prof-correctness, and the checks that it asks for. `rumprof
 * validate --expect` reads one and checks each file with it, on the main thread.
 */
#ifndef RP_TOOLS_VALIDATE_EXPECT_EXPECTATION_H
#define RP_TOOLS_VALIDATE_EXPECT_EXPECTATION_H

#include "proto/profile.h"
#include "spool/files.h"
#include "tools/validate/expect/pattern.h"
#include "tools/validate/findings.h"

struct rp_expected_number {
    bool is_set;
    int64_t value;
};

struct rp_expected_label {
    const char *key;
    const json_t *values;       /* an array of strings, or NULL */
    struct rp_pattern *pattern; /* in its place */
};

struct rp_expected_stack {
    const char *text;
    struct rp_pattern *pattern;
    struct rp_expected_number value, percent;
    int64_t margin;
    RP_ARRAY(struct rp_expected_label) labels;
};

/* What is expected of one sample type. */
struct rp_expected_type {
    const char *name, *files_text;
    struct rp_pattern *files; /* NULL for all */
    struct rp_expected_number sum;
    int64_t margin;
    RP_ARRAY(struct rp_expected_stack) stacks;
    const char *first_path; /* of those that it applies to */
};

/* A zeroed one expects nothing. */
struct rp_expectation {
    json_t *document; /* holds the strings */
    bool scales_by_duration, excuses_first;
    RP_ARRAY(struct rp_expected_type) types;
    int64_t checks_made, checks_held;
};

/* Fills a zeroed one; free it whatever the result. The logger hears of keys that look misspelt. */
int rp_expectation_read(struct rp_expectation *expectation, const char *path,
                        const struct rp_logger *logger, struct rp_error *error);
void rp_expectation_free(struct rp_expectation *expectation);

/* Call it once, with all the files, which it borrows. Finds what applies to none of them. */
void rp_expectation_choose(struct rp_expectation *expectation, const rp_names *paths,
                           struct rp_findings *findings);

/* Checks one of those files. */
void rp_expectation_check(struct rp_expectation *expectation, const char *path,
                          const struct rp_profile *profile, struct rp_findings *findings);

/* Adds up one sample type over the samples that match. Returns 0, -E2BIG or -ENOMEM. */
int rp_expected_stack_sum(const struct rp_expected_stack *expected,
                          const struct rp_profile *profile, int type_index, int64_t *sum);

#endif
