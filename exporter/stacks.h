/*
 * This turns a window's frames into a profile's stacks, and names them through module_names.h and
 * the process's perf map. The exporter calls it after accounting, on the thread that exports a
 * window.
 */
#ifndef RP_EXPORTER_STACKS_H
#define RP_EXPORTER_STACKS_H

#include "exporter/accounting.h"
#include "exporter/module_names.h"

/* Stands between the file and the offset that take the place of a missing name. */
#define RP_UNNAMED_INFIX "+0x"

/* Follows the path in the note on a module that could not be opened. */
#define RP_NOTE_MISSING_END                                                                        \
    " was gone, unreadable or replaced, so its frames have addresses in place of names."

/*
 * Adds the stacks that the slices use, and changes each slice's `stack` to an id in the profile.
 * Returns how many modules could not be opened. Sets profile->failed when memory runs out.
 */
size_t rp_add_stacks(struct rp_profile *profile, const struct rp_window *window, rp_slices *slices,
                     struct rp_module_names *names);

/* The stack whose only frame is the marker. */
uint32_t rp_add_marker_stack(struct rp_profile *profile, enum rp_marker marker);

#endif
