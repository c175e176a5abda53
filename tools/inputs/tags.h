/*
 * Gathers the tags of an input, which hold for all of its samples. The filter calls it. It keeps no
 * state, so any thread may call it.
 */
#ifndef RP_TOOLS_INPUTS_TAGS_H
#define RP_TOOLS_INPUTS_TAGS_H

#include "spool/files.h"
#include "tools/inputs/input.h"

/*
 * Appends KEY:VALUE for each tag in the profile's comments, its event and its Pyroscope series, and
 * for the process_id and process_name of its only process. A tag may repeat, and a merged profile
 * may have several values for a key. False without memory.
 */
bool rp_input_tags(const struct rp_input *input, const struct rp_profile *profile, rp_names *tags);

#endif
