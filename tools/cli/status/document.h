/*
 * The status document, and the files that fill and print it. `rumprof status` and `rumprof service`
 * build that JSON document on their main thread, and docs/reference/service.md defines its members.
 */
#ifndef RP_TOOLS_CLI_STATUS_DOCUMENT_H
#define RP_TOOLS_CLI_STATUS_DOCUMENT_H

#include <stdio.h>

#include "sdk/settings/options.h"
#include "service/notes.h"
#include "tools/cli/json_output.h"

/* Adds a line to the document's `problems`. */
static inline void rp_status_add_problem(json_t *status, const char *message)
{
    json_array_append_new(json_object_get(status, "problems"), rp_cli_json_text(message));
}

enum rp_status_depth {
    RP_STATUS_FULL,
    /* For monitoring: it reads no window, so its counts only rise, and its problems are the
       spool's. */
    RP_STATUS_BRIEF,
};

/* An empty document, or NULL without memory. */
json_t *rp_status_create(void);

/* The document of one spool, without the machine. NULL on failure. */
json_t *rp_status_gather(const char *spool, const struct rp_options *options,
                         enum rp_status_depth depth, struct rp_error *error);

/* Adds all that the spool's files say, and fills the zeroed `notes`. It changes none of them. */
int rp_status_add_spool(json_t *status, const char *spool, bool reads_windows,
                        struct rp_notes *notes, struct rp_error *error);

json_t *rp_status_probe_machine(void);
void rp_status_print(FILE *stream, const json_t *status);

#endif
