/*
 * This reads all the profiles that a command's operands name, one by one or added up. `rumprof
 * top`, `diff`, `symbolize` and `view --folded` call it on the main thread.
 */
#ifndef RP_TOOLS_INPUTS_MERGED_H
#define RP_TOOLS_INPUTS_MERGED_H

#include "base/log.h"
#include "tools/inputs/filter.h"
#include "tools/inputs/namer.h"

struct rp_merged_inputs {
    char *const *operands;
    size_t count;
    struct rp_namer *namer; /* may be NULL */
    bool keeps_timestamps;  /* otherwise several files lose theirs, which bounds the memory */
    struct rp_input_filter *filter; /* may be NULL */
};

/* It may change the profile, or take it and leave an empty one. A result below 0 ends the walk. */
typedef int rp_input_visitor(void *context, const char *path, const struct rp_input *input,
                             struct rp_profile *profile, struct rp_error *error);

/* Visits each profile, named and filtered, except those that the filter's tags rule out. */
int rp_inputs_each(const struct rp_merged_inputs *inputs, rp_input_visitor *visit, void *context,
                   const struct rp_logger *logger, struct rp_error *error);

/*
 * Fills an empty profile; free it whatever the result. Among several files, an alias of a type,
 * such as cpu, becomes its name. The logger hears of a type that only some of them have. One bad
 * file fails it all, since the sums would be wrong.
 */
int rp_inputs_merge(const struct rp_merged_inputs *inputs, struct rp_profile *merged,
                    const struct rp_logger *logger, struct rp_error *error);

#endif
