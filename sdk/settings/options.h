/*
 * This is the one table of the options that the environment can set as well as the command line.
 * The CLI and both libraries read options through it, on the thread that starts them.
 */
#ifndef RP_SDK_SETTINGS_OPTIONS_H
#define RP_SDK_SETTINGS_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "transport/protocol.h"

/* id, long name, letter, argument (NULL for a switch), variable, Datadog's variable, help */
/* clang-format off */
#define RP_OPTIONS(X)                                                                              \
    X(CPU_TIME, "cpu-time", 0, NULL, "RUMPROF_CPU_TIME", NULL,                                     \
      "record CPU time as well as wall time")                                                      \
    X(OUTPUT, "output", 'o', "FILE", "RUMPROF_OUTPUT", NULL,                                       \
      "write the profile as one gzip pprof; for view, the page")                                   \
    X(WINDOW, "window", 0, "SECONDS", "RUMPROF_WINDOW", NULL,                                      \
      "length of each window, 0.1 to 600 (default 60)")                                            \
    X(HZ, "hz", 0, "N", "RUMPROF_HZ", NULL,                                                        \
      "samples a second, 1 to 1000 (default 101)")                                                 \
    X(SPOOL, "spool", 0, "DIR", "RUMPROF_SPOOL", NULL,                                             \
      "where windows wait until they are uploaded")                                                \
    X(SPOOL_SIZE, "spool-size", 0, "SIZE", "RUMPROF_SPOOL_SIZE", NULL,                             \
      "the spool's limit, such as 2G, which it remembers (default 512M)")                          \
    X(SPOOL_AGE, "spool-age", 0, "TIME", "RUMPROF_SPOOL_AGE", NULL,                                \
      "how long data may wait, such as 12h, which it remembers (default 30d)")                     \
    X(DEFAULTS, "defaults", 0, "FILE", "RUMPROF_DEFAULTS", NULL,                                   \
      "the plist that holds the flags")                                                            \
    X(ENDPOINT, "endpoint", 0, "URL", "RUMPROF_ENDPOINT", NULL,                                    \
      "upload each window to this whole URL")                                                      \
    X(PROTOCOL, "protocol", 0, RP_PROTOCOL_CHOICES, "RUMPROF_PROTOCOL", NULL,                      \
      "how to upload; rum if there is a client token, else datadog")                               \
    X(QUOTA_URL, "quota-url", 0, "URL", "RUMPROF_QUOTA_URL", NULL,                                 \
      "ask this quota service about each RUM session; an endpoint has none otherwise")             \
    X(CA_FILE, "ca-file", 0, "FILE", "RUMPROF_CA_FILE", NULL,                                      \
      "the certificates to trust for HTTPS, in place of the system's")                             \
    X(API_KEY_FILE, "api-key-file", 0, "FILE", "RUMPROF_API_KEY_FILE", NULL,                       \
      "holds the API key, in place of DD_API_KEY")                                                 \
    X(CLIENT_TOKEN_FILE, "client-token-file", 0, "FILE", "RUMPROF_CLIENT_TOKEN_FILE", NULL,        \
      "holds the client token, in place of DD_CLIENT_TOKEN")                                       \
    X(PLAIN_SECRETS, "allow-unencrypted-secrets", 0, NULL,                                         \
      "RUMPROF_ALLOW_UNENCRYPTED_SECRETS", NULL,                                                   \
      "send keys over plain HTTP to other machines too")                                           \
    X(UPLOAD_TIMEOUT, "upload-timeout", 0, "SECONDS", "RUMPROF_UPLOAD_TIMEOUT", NULL,              \
      "how long an upload may stand still (default 30)")                                           \
    X(RETRY_DELAY, "retry-delay", 0, "SECONDS", "RUMPROF_RETRY_DELAY", NULL,                       \
      "the scale of the back-off (default 1)")                                                     \
    X(SERVICE, "service", 0, "NAME", "RUMPROF_SERVICE", "DD_SERVICE",                              \
      "the service's name (by default, that of the profiled program)")                             \
    X(ENV, "env", 0, "NAME", "RUMPROF_ENV", "DD_ENV",                                              \
      "the env tag, such as prod")                                                                 \
    X(APP_VERSION, "app-version", 0, "V", "RUMPROF_APP_VERSION", "DD_VERSION",                     \
      "the version tag")                                                                           \
    X(TAG, "tag", 0, "KEY:VALUE", "RUMPROF_TAGS", "DD_TAGS",                                       \
      "another tag; may be repeated")                                                              \
    X(APPLICATION_ID, "application-id", 0, "UUID", "RUMPROF_APPLICATION_ID", NULL,                 \
      "the RUM application")                                                                       \
    X(SESSION_ID, "session-id", 0, "UUID", "RUMPROF_SESSION_ID", NULL,                             \
      "the RUM session")                                                                           \
    X(INSTALL_ID, "install-id", 0, "ID", "RUMPROF_INSTALL_ID", NULL,                               \
      "what sample rates pick by without a session (default: host and service)")                   \
    X(INSTALLS, "installs", 0, NULL, "RUMPROF_INSTALLS", NULL,                                     \
      "take every id for an install's, even a UUID")                                               \
    X(SESSION_RATE, "session-rate", 0, "PERCENT", "RUMPROF_SESSION_RATE", NULL,                    \
      "the app's RUM session sample rate (default 100)")                                           \
    X(DEBUGINFOD, "debuginfod", 0, NULL, "RUMPROF_DEBUGINFOD", NULL,                               \
      "ask the servers in DEBUGINFOD_URLS for missing debug files")                                \
    X(DEBUG_DIR, "debug-dir", 0, "DIR", "RUMPROF_DEBUG_DIR", NULL,                                 \
      "a folder with debug files or dSYMs, in any layout; may be repeated")                        \
    X(FLAGS_URL, "flags-url", 0, "URL", "RUMPROF_FLAGS_URL", NULL,                                 \
      "fetch signed flags from this file on a web server")                                         \
    X(FLAGS_KEY, "flags-key", 0, "FILE", "RUMPROF_FLAGS_KEY", NULL,                                \
      "the public keys that may sign them, in PEM")                                                \
    X(FLAGS_INTERVAL, "flags-interval", 0, "SECONDS", "RUMPROF_FLAGS_INTERVAL", NULL,              \
      "the longest time between two fetches (default 60)")                                         \
    X(SIGNING_KEY, "signing-key", 0, "FILE", "RUMPROF_SIGNING_KEY", NULL,                          \
      "the private key, in PEM")                                                                   \
    X(EXEC, "exec", 0, NULL, "RUMPROF_EXEC", NULL,                                                 \
      "become the command, and leave uploading to `rumprof service`")                              \
    X(OBSERVER, "observer", 0, "outside|inside", "RUMPROF_OBSERVER", NULL,                         \
      "sample from one process of rumprof's (default), or a thread in each")                       \
    X(SAMPLER, "sampler", 0, "auto|perf|timer", "RUMPROF_SAMPLER", NULL,                           \
      "where running stacks come from; auto adds perf where the timer fails")                      \
    X(DURATION, "duration", 0, "SECONDS", "RUMPROF_DURATION", NULL,                                \
      "how long to profile (default: until Ctrl-C, or the processes end)")                         \
    X(ONCE, "once", 0, NULL, "RUMPROF_ONCE", NULL,                                                 \
      "deliver what waits and exit, with 0 only if nothing is left")                               \
    X(METRICS_FILE, "metrics-file", 0, "FILE", "RUMPROF_METRICS_FILE", NULL,                       \
      "keep the spool's metrics in this .prom file, for node_exporter")                            \
    X(JSON, "json", 0, NULL, "RUMPROF_JSON", NULL,                                                 \
      "print JSON, for programs")                                                                  \
    X(EXPECT, "expect", 0, "FILE", "RUMPROF_EXPECT", NULL,                                         \
      "also check against this expected_profile.json of prof-correctness")                         \
    X(STRICT, "strict", 0, NULL, "RUMPROF_STRICT", NULL,                                           \
      "fail on a warning too")                                                                     \
    X(BY, "by", 0, "wall|cpu|TYPE", "RUMPROF_BY", NULL,                                            \
      "the time or other sample type to go by (default wall)")                                     \
    X(FOLDED, "folded", 0, NULL, "RUMPROF_FOLDED", NULL,                                           \
      "print folded stacks, for other flame-graph tools")                                          \
    X(REPEAT, "repeat", 0, "N", "RUMPROF_REPEAT", NULL,                                            \
      "send everything N times; implies --fresh")                                                  \
    X(FRESH, "fresh", 0, NULL, "RUMPROF_FRESH", NULL,                                              \
      "move the times up to now, and make new ids")                                                \
    X(LISTEN, "listen", 0, "HOST:PORT", "RUMPROF_LISTEN", NULL,                                    \
      "the address to listen on; port 0 picks a free one")                                         \
    X(KEY_FILE, "key-file", 0, "FILE", "RUMPROF_INTAKE_KEY_FILE", NULL,                            \
      "holds the key that requests need, in place of RUMPROF_INTAKE_KEY")                          \
    X(ALLOW_HOSTS, "allow-hosts", 0, "LIST", "RUMPROF_ALLOW_HOSTS", NULL,                          \
      "other names that clients reach it by, such as laptop.local")                                \
    X(KEEP_SIZE, "keep-size", 0, "SIZE", "RUMPROF_KEEP_SIZE", NULL,                                \
      "how much to keep, such as 5G, which it remembers (default 1G)")                             \
    X(KEEP_AGE, "keep-age", 0, "TIME", "RUMPROF_KEEP_AGE", NULL,                                   \
      "how long to keep it, such as 12h, which it remembers (default 30d)")                        \
    X(FAULTS, "faults", 0, "LIST", "RUMPROF_FAULTS", NULL,                                         \
      "faults to inject, such as 503,429:2,delay:0.5,reset,lost")                                  \
    X(FAULT_SHARE, "fault-share", 0, "PERCENT", "RUMPROF_FAULT_SHARE", NULL,                       \
      "of the uploads that get one (default 100)")                                                 \
    X(FAULT_SEED, "fault-seed", 0, "N", "RUMPROF_FAULT_SEED", NULL,                                \
      "the same seed gives the same faults (default 0)")                                           \
    X(DATA, "data", 0, "DIR", "RUMPROF_DATA", NULL,                                                \
      "where uploads are stored")
/* clang-format on */

#define RP_OPTION_ID(id, ...) RP_OPTION_##id,
enum rp_option { RP_OPTIONS(RP_OPTION_ID) RP_OPTION_COUNT };

/* For sets of options: RP_OPTION_BIT(LISTEN) | RP_OPTION_BIT(DATA). */
#define RP_OPTION_BIT(id) (UINT64_C(1) << RP_OPTION_##id)
_Static_assert(RP_OPTION_COUNT <= 64, "a set of options has 64 bits");

struct rp_option_info {
    const char *name;
    char letter;
    const char *argument, *variable, *datadog_variable, *help;
};

/* For the CLI. A library that used it would carry every help text, so they use the next. */
extern const struct rp_option_info rp_option_table[RP_OPTION_COUNT];

struct rp_option_variables {
    const char *own, *datadog;
};
extern const struct rp_option_variables rp_option_variables[RP_OPTION_COUNT];

/* Who reads the options, which decides whose default spool is theirs. */
enum rp_role {
    RP_ROLE_OPERATOR,   /* a command, or the preload library */
    RP_ROLE_APP,        /* rumprof_enable, or a service after it */
    RP_ROLE_APP_UNSURE, /* a launch or a service before it, to which the app's id may be unknown */
};

/* What was given, as unchecked text. The strings are borrowed. A zeroed one is empty. */
struct rp_options {
    const char *values[RP_OPTION_COUNT];    /* NULL when not given; "true" for a switch */
    const char *variables[RP_OPTION_COUNT]; /* where a value came from; NULL: the command line */
    enum rp_role role;
    bool skips_datadog; /* the DD_* variables are the user's, for other work */
};

/* Fills in those of `wanted` that are not given yet. An empty variable counts as unset. */
void rp_options_add_environment(struct rp_options *options, uint64_t wanted);

/* Whether a variable's name, or a text that starts with one, is Datadog's. Accepts NULL. */
bool rp_is_datadogs(const char *source);
struct rp_options rp_options_without_datadog(const struct rp_options *options);

/* How the user gave the option, for messages: "--hz" or "RUMPROF_HZ". */
const char *rp_option_source(const struct rp_options *options, enum rp_option option);

/* The variable's value; NULL when it is unset or empty, or this program runs setuid. */
const char *rp_environment_get(const char *name);

#endif
