/* The steps of a filter, which filter_samples.c takes on its caller's thread. */
#ifndef RP_TOOLS_INPUTS_FILTER_STEPS_H
#define RP_TOOLS_INPUTS_FILTER_STEPS_H

#include "tools/inputs/filter.h"
#include "tools/why/model.h"

bool rp_input_filter_has(const struct rp_input_filter *filter, enum rp_input_filter_kind kind);

/* filter_threads.c: the thread in `why` of each label set, by id, to be freed. NULL without memory.
 */
uint32_t *rp_input_filter_find_threads(struct rp_why *why, const struct rp_profile *profile);

/* filter_tags.c: sets `dropped`, by id, for the label sets that fail. Returns as
 * rp_input_filter_apply. */
int rp_input_filter_judge_tags(struct rp_input_filter *filter, const struct rp_input *input,
                               const struct rp_profile *profile, bool *dropped,
                               struct rp_error *error);

/* filter_stacks.c: whether a criterion may name a function by its label, as in "tally (parse.c)".
 */
bool rp_input_filter_needs_labels(const struct rp_input_filter *filter);
/* Sets `dropped`, by id, for the stacks that fail. `frames` may be empty. False without memory. */
bool rp_input_filter_judge_stacks(struct rp_input_filter *filter, const struct rp_profile *profile,
                                  const struct rp_functions *functions,
                                  const struct rp_frames *frames, bool *dropped);

#endif
