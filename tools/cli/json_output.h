/*
 * What `rumprof status`, `flags` and `why` share in their --json output. They call it on their main
 * thread.
 */
#ifndef RP_TOOLS_CLI_JSON_OUTPUT_H
#define RP_TOOLS_CLI_JSON_OUTPUT_H

#include <jansson.h>

#include "flags/flags.h"

/* Any bytes as a string, and null for none. */
json_t *rp_cli_json_text(const char *text);

json_t *rp_cli_json_flag_value(enum rp_flag flag, double value);

/* Prints the format's number and these members, which it frees. Returns the exit status. */
int rp_cli_print_json(int format, json_t *members);

#endif
