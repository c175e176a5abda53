/*
 * The sections of the status that come from a spool's files: backlog, uploads, losses and notes.
 * `rumprof status` calls it on its main thread.
 */
#ifndef RP_TOOLS_CLI_STATUS_SPOOL_SECTION_H
#define RP_TOOLS_CLI_STATUS_SPOOL_SECTION_H

#include <jansson.h>

#include "service/notes.h"

/* Adds all that the spool's files say, and fills the zeroed `notes`. It changes none of them. */
int rp_status_add_spool(json_t *status, const char *spool, struct rp_notes *notes,
                        struct rp_error *error);

#endif
