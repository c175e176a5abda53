/*
 * Finds which services have a defaults plist or a spool in the usual places. The subcommands of
 * `rumprof flags` call it on the main thread.
 */
#ifndef RP_TOOLS_CLI_FLAGS_SERVICES_H
#define RP_TOOLS_CLI_FLAGS_SERVICES_H

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "sdk/settings/options.h"

/* Whether the options give a name or a path. */
bool rp_flags_names_service(const struct rp_options *options);

/* The service whose profiles the spool has held, else the one that its path was made from. */
bool rp_flags_name_spool(char name[NAME_MAX + 1], const char *spool);

/* An object that gives each name its `defaults_file` and `spool`. */
json_t *rp_flags_find_services(void);
void rp_flags_print_services(FILE *stream);

#endif
