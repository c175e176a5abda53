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
#include "spool/owner.h"

/* What follows the last slash. */
const char *rp_path_base_name(const char *path);

/* $TMPDIR, else /tmp, else RP_SHARED_MEMORY, which is all that some containers can write to. */
#define RP_SHARED_MEMORY "/dev/shm"
const char *rp_path_temporary_folder(void);

/*
 * Where a defaults plist may be, the strongest first: the app's own, unless `app` is NULL or shares
 * the service's, and then the service's. Unused places are left alone.
 */
#define RP_DEFAULTS_PLACES 4
void rp_path_list_defaults(char places[RP_DEFAULTS_PLACES][PATH_MAX], const char *service,
                           const struct rp_owner *app);

/* The user's configuration folder, which `rumprof run` hands down to children that change HOME. */
#define RP_RUN_CONFIG_VARIABLE "RUMPROF_RUN_CONFIG_HOME"
bool rp_path_config_folder(char path[PATH_MAX]);

/* The first of those places that exists. False, and empty, if none does. */
bool rp_path_find_defaults(char path[PATH_MAX], const char *service, const struct rp_owner *app);

/* Prepares the spool in the user's state folder, else in the temporary one with a warning. */
int rp_path_prepare_default_spool(char path[PATH_MAX], const char *service,
                                  const struct rp_logger *logger, struct rp_error *error);

/*
 * Fills a zeroed list with the spools in those places and in the systemd unit's, and creates
 * nothing. With a service, it lists those of its apps, from the first place that has any.
 */
void rp_path_list_spools(const char *service, rp_names *paths);

/* The same for only the place in which this process would prepare one. */
void rp_path_list_own_spools(const char *service, rp_names *paths);

#endif
