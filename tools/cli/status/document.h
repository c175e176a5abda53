/*
 * What the sections of the status document share. `rumprof status` builds that JSON document on its
 * main thread, and docs/reference/service.md defines its members.
 */
#ifndef RP_TOOLS_CLI_STATUS_DOCUMENT_H
#define RP_TOOLS_CLI_STATUS_DOCUMENT_H

#include "tools/cli/json_output.h"

/* RFC 3339, and null for never. */
json_t *rp_status_instant(int64_t epoch_ns);

/* Adds a line to the document's `problems`. */
void rp_status_add_problem(json_t *status, const char *message);

#endif
