/*
 * This finds the samples whose stack and labels match one expected stack. The checks of an
 * expectation call it, on the main thread.
 */
#ifndef RP_TOOLS_VALIDATE_EXPECT_MATCHING_H
#define RP_TOOLS_VALIDATE_EXPECT_MATCHING_H

#include "tools/validate/expect/expectation.h"

/* Adds up one sample type over the samples that match. Returns 0, -E2BIG or -ENOMEM. */
int rp_expected_stack_sum(const struct rp_expected_stack *expected,
                          const struct rp_profile *profile, int type_index, int64_t *sum);

#endif
