/* This prints the table that `rumprof demo` ends with. The command calls it on the main thread. */
#ifndef RP_TOOLS_CLI_DEMO_REPORT_H
#define RP_TOOLS_CLI_DEMO_REPORT_H

#include <stdio.h>

#include "proto/profile.h"

/* Shows the demo app's steps by both times, and explains its hang. Fails if either is missing. */
int rp_demo_report(FILE *stream, const struct rp_profile *profile, struct rp_error *error);

#endif
