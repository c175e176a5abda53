/*
 * This prints a profile as tables for a terminal. `rumprof run` and `rumprof top` call it on the
 * main thread.
 */
#ifndef RP_TOOLS_REPORT_SUMMARY_H
#define RP_TOOLS_REPORT_SUMMARY_H

#include <stdio.h>

#include "tools/report/tally.h"

/*
 * About 15 lines: the totals, the program's functions with the most wall time and what they waited
 * in, those with the most CPU time, and the sources of running stacks. The caller prints the cost
 * and the notes (rp_export_next_note). Returns 0 or -ENOMEM.
 */
int rp_report_summary(FILE *stream, const struct rp_profile *profile);

/* What `rumprof top` prints, in the order of a type: `rows` rows a table, or all of them for 0. */
void rp_report_tally(FILE *stream, struct rp_tally *tally, const struct rp_profile *profile,
                     int type, size_t rows);

#endif
