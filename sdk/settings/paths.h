/*
 * These functions say where a service's files are when no option does, and every such path is
 * absolute. The CLI and the libraries call them as they start, never on the sampler's thread.
 */
#ifndef RP_SDK_SETTINGS_PATHS_H
#define RP_SDK_SETTINGS_PATHS_H

#include <limits.h>
#include <stdbool.h>

#include "base/file.h"
#include "base/log.h"
#include "spool/files.h"

/* What follows the last slash. */
const char *rp_path_base_name(const char *path);

/* $TMPDIR, else /tmp, else RP_SHARED_MEMORY, which is all that some containers can write to. */
#define RP_SHARED_MEMORY "/dev/shm"
const char *rp_path_temporary_folder(void);

/* Where a service's defaults plist may be, the strongest first. Unused places are left alone. */
#define RP_DEFAULTS_PLACES 2
void rp_path_list_defaults(char places[RP_DEFAULTS_PLACES][PATH_MAX], const char *service);

/* The user's configuration folder, which `rumprof run` hands down to children that change HOME. */
#define RP_RUN_CONFIG_VARIABLE "RUMPROF_RUN_CONFIG_HOME"
bool rp_path_config_folder(char path[PATH_MAX]);

/* Looks in the user's configuration folder, then the system's. False, and empty, if in neither. */
bool rp_path_find_defaults(char path[PATH_MAX], const char *service);

/* Prepares the spool in the user's state folder, else in the temporary one with a warning. */
int rp_path_prepare_default_spool(char path[PATH_MAX], const char *service,
                                  const struct rp_logger *logger, struct rp_error *error);

/* Finds a service's spool in those places or in the systemd unit's, and creates nothing. */
bool rp_path_find_spool(char path[PATH_MAX], const char *service);

/* Adds the path of every spool in the same places. */
void rp_path_list_spools(rp_names *paths);

#endif
