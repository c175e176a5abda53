/*
 * This finds the stacks that end in a call whose only job is to wait. The validator's rule on CPU
 * time in blocking calls uses it, on the thread that validates.
 */
#ifndef RP_TOOLS_VALIDATE_WAITS_H
#define RP_TOOLS_VALIDATE_WAITS_H

#include "proto/profile.h"

/* For each location's id, what is known of it. NULL without memory; else free it. */
uint8_t *rp_waits_classify(const struct rp_profile *profile);

/* The location of the wait that the stack ends in, or 0. */
uint32_t rp_waits_find(const struct rp_profile *profile, const uint8_t *kinds, uint32_t stack);

#endif
