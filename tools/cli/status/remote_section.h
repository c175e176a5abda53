/*
 * The status's section on how the signed flags arrive. spool_section.c calls it, on the main thread
 * of `rumprof status`.
 */
#ifndef RP_TOOLS_CLI_STATUS_REMOTE_SECTION_H
#define RP_TOOLS_CLI_STATUS_REMOTE_SECTION_H

#include <jansson.h>

void rp_status_add_remote(json_t *status, const char *spool);

#endif
