/*
 * This prints a profile as folded stacks, which flamegraph.pl, inferno and speedscope read.
 * `rumprof top` and `rumprof view` call it for --folded, on the main thread.
 */
#ifndef RP_TOOLS_REPORT_FOLDED_H
#define RP_TOOLS_REPORT_FOLDED_H

#include <stdio.h>

#include "proto/profile.h"

/*
 * Prints "ROOT;...;LEAF VALUE" for each distinct stack whose sum is not 0, in the unit of the
 * sample type with that index. In a name, a semicolon or a control
 * character is spelled out, as in \x3b. Returns 0 or -ENOMEM.
 */
int rp_report_folded(FILE *stream, const struct rp_profile *profile, int type);

#endif
