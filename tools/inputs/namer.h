/*
 * A namer gives names to the frames of a finished profile, rumprof's or another tool's, from files
 * that it finds by their build ids. `rumprof symbolize` uses it, as do the commands and the intake
 * when they are given --debug-dir. Any thread may call it, and calls take turns.
 */
#ifndef RP_TOOLS_INPUTS_NAMER_H
#define RP_TOOLS_INPUTS_NAMER_H

#include "proto/profile.h"

/*
 * Follows a path, in the note on a mapping that has no build id. A namer then takes the file with
 * that name in one of its folders.
 */
#define RP_NOTE_UNPROVEN_END                                                                       \
    " is gone, or may not be the file that ran, so its frames have no names. Give --debug-dir "    \
    "the folder of the one that did."

struct rp_namer;

/*
 * `folders` has one on each line, and may be NULL. `trusts_paths` also looks where the profile says
 * that a file was, which a stranger's upload must not choose. NULL when memory ran out.
 */
struct rp_namer *rp_namer_create(const char *folders, bool trusts_paths);
void rp_namer_destroy(struct rp_namer *namer);

/* Does nothing without a namer. Returns 0 or -ENOMEM. */
int rp_namer_apply(struct rp_namer *namer, struct rp_profile *profile, struct rp_error *error);

/* Names each mapping that `is_here` marks, by id, from the file at its path. 0 or -ENOMEM. */
int rp_name_from_paths(struct rp_profile *profile, const bool *is_here, struct rp_error *error);

/* Whether it has no function, or only rumprof's stand-in for one, such as libfoo.so+0x1a40. */
bool rp_location_lacks_name(const struct rp_profile *profile, struct rp_location location);

/* Whether a profile's comment is a note on debug information that could not be used. */
bool rp_comment_is_of_naming(const char *comment);

#endif
