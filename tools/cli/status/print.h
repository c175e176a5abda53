/*
 * Prints the status document for people, and shows nothing that the JSON does not hold. `rumprof
 * status` calls it on its main thread.
 */
#ifndef RP_TOOLS_CLI_STATUS_PRINT_H
#define RP_TOOLS_CLI_STATUS_PRINT_H

#include <jansson.h>
#include <stdio.h>

void rp_status_print(FILE *stream, const json_t *status);

#endif
