/* `rumprof status` gathers one JSON document, which docs/reference/service.md defines, and then
 * shows it. */
#ifndef RP_TOOLS_CLI_STATUS_STATUS_H
#define RP_TOOLS_CLI_STATUS_STATUS_H

#include <jansson.h>
#include <stdio.h>

#include "service/notes.h"
#include "tools/cli/json.h"

/* RFC 3339, and null for never. */
json_t *rp_status_instant(int64_t epoch_ns);

/* Adds a line to the document's `problems`. */
void rp_status_add_problem(json_t *status, const char *message);

/* Adds all that the spool's files say, and fills the zeroed `notes`. It changes none of them. */
int rp_status_add_spool(json_t *status, const char *spool, struct rp_notes *notes,
                        struct rp_error *error);

void rp_status_add_remote(json_t *status, const char *spool);

/* Tries each mechanism, in this process. */
json_t *rp_status_probe_machine(void);

void rp_status_print(FILE *stream, const json_t *status);

#endif
