/*
 * A filter selects the samples of some profiles by thread, tag or label, and function, and can take
 * out idle time. `rumprof top` and `diff` use one on the main thread, through merged.h or directly.
 * docs/reference/top.md#filters gives the rules in words.
 */
#ifndef RP_TOOLS_INPUTS_FILTER_H
#define RP_TOOLS_INPUTS_FILTER_H

#include "tools/inputs/input.h"
#include "tools/report/choices.h"
#include "tools/report/tally.h"

enum rp_input_filter_kind {
    RP_FILTER_THREAD,
    RP_FILTER_TAG,
    RP_FILTER_FOCUS,
    RP_FILTER_IGNORE,
    RP_FILTER_KIND_COUNT
};

struct rp_criterion {
    enum rp_input_filter_kind kind;
    const char *text;
    bool has_matched;         /* some sample, whatever the other criteria say of it */
    struct rp_choices values; /* of a tag: KEY:VALUE for each value that its key had */
};

struct rp_survey;
struct rp_why;

/* A zeroed one keeps everything. */
struct rp_input_filter {
    RP_ARRAY(struct rp_criterion) criteria;
    bool hides_idle;
    /* Of the profiles so far. */
    size_t sample_count, kept_count;
    struct rp_choices threads, keys, functions; /* where a criterion may need them */
    struct rp_intern_table types;
    RP_ARRAY(struct rp_amount) wholes;
    struct rp_survey *survey;
};

/* `text` must outlive the filter. -EINVAL: a tag is not KEY:VALUE. */
int rp_input_filter_add(struct rp_input_filter *filter, enum rp_input_filter_kind kind,
                        const char *text, struct rp_error *error);
void rp_input_filter_free(struct rp_input_filter *filter);

/* These two take NULL for a filter that keeps everything. */
bool rp_input_filter_is_active(const struct rp_input_filter *filter);
/* Whether what it keeps of one profile may depend on the others, as a thread's last name does. */
bool rp_input_filter_needs_survey(const struct rp_input_filter *filter);

/* To judge several profiles together, survey them all, and then apply it to each in that order. */
int rp_input_filter_survey(struct rp_input_filter *filter, const struct rp_input *input,
                           const struct rp_profile *profile, struct rp_error *error);

/*
 * Drops samples from the input's profile. Returns 0 if the tags of the profile as a whole rule it
 * out, and else 1. -EINVAL: it was merged from several values of a tag that would divide it.
 */
int rp_input_filter_apply(struct rp_input_filter *filter, const struct rp_input *input,
                          struct rp_profile *profile, struct rp_error *error);

/*
 * For a type of any profile that it was applied to, or of their sum: the value before filtering,
 * and the uncertainty of the whole threads that hold the selection, for rp_margin. Else NULL.
 */
const struct rp_amount *rp_input_filter_whole(const struct rp_input_filter *filter,
                                              const struct rp_profile *profile, int type);

/*
 * Sets `chosen`, by id, for the threads with that name or id, and returns whether there are any.
 * Where no thread has that name, "main" is each process's main thread.
 */
bool rp_threads_choose(const struct rp_why *why, const char *wanted, bool *chosen);
void rp_threads_list(const struct rp_why *why, struct rp_choices *choices);

#endif
