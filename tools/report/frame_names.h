/*
 * This gives a name to each frame of a location, in any tool's profile. The table of functions and
 * the fixtures call it, on any thread.
 */
#ifndef RP_TOOLS_REPORT_FRAME_NAMES_H
#define RP_TOOLS_REPORT_FRAME_NAMES_H

#include "proto/profile.h"

#define RP_FRAME_NO_STACK "[no stack]"

/* It may point into itself, so it must not be copied. */
struct rp_named_frame {
    const char *name; /* never empty: without a function, as in Shop+0x1a40 */
    const char *symbol, *file;
    uint32_t line, start_line;
    char made_name[256];
};

/* At least 1. */
size_t rp_location_frame_count(struct rp_location location);

/* Index 0 is the innermost inlined function. */
void rp_location_name_frame(const struct rp_profile *profile, struct rp_location location,
                            size_t index, struct rp_named_frame *frame);

#endif
