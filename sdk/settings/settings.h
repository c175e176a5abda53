/*
 * The settings are what a profiled process is told, checked and decided. `rumprof run` and a host
 * resolve them with the same code, on the thread that starts them.
 */
#ifndef RP_SDK_SETTINGS_SETTINGS_H
#define RP_SDK_SETTINGS_SETTINGS_H

#include "base/uuid.h"
#include "flags/source.h"
#include "sdk/settings/default_spool.h"
#include "sdk/settings/options.h"
#include "sdk/settings/paths.h"
#include "sdk/settings/tags.h"

#define RP_PRELOAD_LIBRARY "librumprof-preload.so"
#define RP_STUB_LIBRARY "librumprof-stub.so"
#define RP_RUN_ID_VARIABLE "RUMPROF_RUN_ID"
#define RP_ENABLED_VARIABLE "DD_PROFILING_ENABLED"

/* The options that rp_settings_resolve reads. */
#define RP_SETTINGS_OPTIONS                                                                        \
    (RP_OPTION_BIT(CPU_TIME) | RP_OPTION_BIT(WINDOW) | RP_OPTION_BIT(HZ) | RP_OPTION_BIT(SPOOL) |  \
     RP_OPTION_BIT(DEFAULTS) | RP_OPTION_BIT(SERVICE) | RP_OPTION_BIT(ENV) |                       \
     RP_OPTION_BIT(APP_VERSION) | RP_OPTION_BIT(TAG) | RP_OPTION_BIT(APPLICATION_ID) |             \
     RP_OPTION_BIT(SESSION_ID) | RP_OPTION_BIT(SPOOL_SIZE) | RP_OPTION_BIT(SPOOL_AGE) |            \
     RP_OPTION_BIT(INSTALL_ID))

struct rp_settings {
    const char *service;                                         /* within `tags` */
    rp_tags tags;                                                /* with service, env and version */
    char application_id[RP_UUID_SIZE], session_id[RP_UUID_SIZE]; /* each may be empty */
    char spool[PATH_MAX];    /* absolute; empty until it is given or prepared */
    uint64_t spool_size;     /* in bytes; 0 when none was given */
    int64_t spool_age_ns;    /* likewise */
    char defaults[PATH_MAX]; /* absolute; empty when there is none */
    struct rp_claim claim;   /* to a default spool and plist */
    struct rp_flag_layer layers[RP_LAYER_COUNT];
    struct rp_flag_decision flags[RP_FLAG_COUNT];
    enum rp_source_state defaults_state;
};

/*
 * `program` names the service when nothing else does, and `enabled` is the built-in value of
 * is_profiling_enabled. Whatever is wrong is logged and left at its default: as an error if it was
 * said to rumprof, as a warning if it is in a variable that other tools share.
 * Returns -EINVAL after an error, with settings that can still be used, or -ENOMEM without.
 * Free the settings whatever the result.
 */
int rp_settings_resolve(struct rp_settings *settings, const struct rp_options *options,
                        const char *program, bool enabled, const struct rp_logger *logger);

/* The same without the defaults plist, for a host, which follows that itself. */
int rp_settings_resolve_options(struct rp_settings *settings, const struct rp_options *options,
                                const char *program, bool enabled, const struct rp_logger *logger);

/*
 * The same for a library. An app that is unsure of its id takes the one with which its program last
 * enabled, and `options` then lose their DD_* variables.
 */
int rp_settings_resolve_app(struct rp_settings *settings, struct rp_options *options,
                            const char *program, bool enabled, const struct rp_logger *logger);

/* For a command: a default spool's owner, if there is one, says whose plist applies. */
void rp_settings_take_owner(struct rp_settings *settings);

/*
 * Once the spool is known, which holds the remote flags and the last good values: reads both files,
 * logs their faults, and decides the flags anew.
 */
void rp_settings_read_files(struct rp_settings *settings, const struct rp_logger *logger);

/* For the defaults layer or the remote one. Safe on the sampler's thread. */
struct rp_flag_source rp_settings_source(const struct rp_settings *settings, enum rp_layer which,
                                         const char *path);

/* Whether the process is to be profiled once no file holds the kill switch. */
bool rp_settings_ask_for_profiling(const struct rp_settings *settings);

/* Reads a switch that is off unless given. -EINVAL when its value is not a boolean. */
int rp_settings_read_switch(const struct rp_options *options, enum rp_option option, bool *is_on,
                            struct rp_error *error);

/* Creates and checks the spool that was given, else the app's default one. */
int rp_settings_prepare_spool(struct rp_settings *settings, const struct rp_logger *logger,
                              struct rp_error *error);

void rp_settings_free(struct rp_settings *settings);

#endif
