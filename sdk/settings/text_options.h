/*
 * These are the options that an app sets by name, with rumprof_set_option, in place of the fields
 * of the public structs. librumprof keeps them, and each library takes a copy as it starts, on the
 * app's thread.
 */
#ifndef RP_SDK_SETTINGS_TEXT_OPTIONS_H
#define RP_SDK_SETTINGS_TEXT_OPTIONS_H

#include <stdbool.h>

/* Each key is the name of a field. Those of rumprof_options come first. */
/* clang-format off */
#define RP_TEXT_OPTIONS(X)                                                                         \
    X(service) X(env) X(app_version) X(tags) X(application_id) X(install_id) X(spool) X(defaults)  \
    X(spool_size) X(window_seconds) X(continuous_sample_rate) X(app_launch_sample_rate)            \
    X(operation_sample_rate) X(sampling_hz) X(record_cpu_time) X(cpu_time_rollout)                 \
    X(endpoint) X(protocol) X(api_key) X(client_token) X(api_key_file) X(client_token_file)        \
    X(site) X(ca_file) X(upload_timeout_seconds) X(retry_delay_seconds)                            \
    X(allow_unencrypted_secrets) X(debuginfod) X(flags_url) X(flags_key_file)                      \
    X(flags_interval_seconds) X(spool_age_seconds) X(basic_auth) X(headers) X(quota_url)
/* clang-format on */

/* It owns its strings, which are NULL when unset. A zeroed one is empty. */
#define RP_TEXT_OPTION_FIELD(key) char *key;
struct rp_text_options {
    RP_TEXT_OPTIONS(RP_TEXT_OPTION_FIELD)
    bool has_any;
    bool is_out_of_memory; /* a copy lacks a value */
    bool has_unknown_key;  /* a later librumprof has one that this library does not know */
};

/* The field with that name, or NULL. */
char **rp_text_options_field(struct rp_text_options *options, const char *key);

/* Every release must keep this type as it is, since the two libraries pass it between them. */
typedef void rp_option_taker(void *context, const char *key, const char *value);

void rp_text_options_visit(const struct rp_text_options *options, rp_option_taker *take,
                           void *context);

/* Copies a value into the rp_text_options that is its context. */
rp_option_taker rp_text_options_take;

void rp_text_options_free(struct rp_text_options *options);

/* In librumprof: visits what the app has set. Returns whether the app has enabled this copy. */
bool rp_app_options_visit(rp_option_taker *take, void *context);

/*
 * In librumprof-service: copies that from the librumprof that is enabled, or else from the only one
 * that has any. False when several have, since each may be another vendor's.
 */
bool rp_app_options_find(struct rp_text_options *options);

#endif
