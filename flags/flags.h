/*
 * This is the table of flags, their layers, and the rule for which layer wins. The SDK and the CLI
 * call it, from the app's threads and the sampler's. Nothing here touches the OS or allocates.
 */
#ifndef RP_FLAGS_FLAGS_H
#define RP_FLAGS_FLAGS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum rp_flag_type { RP_FLAG_BOOLEAN, RP_FLAG_INTEGER, RP_FLAG_REAL, RP_FLAG_PERCENT };

/* id, key, type, default, least, most, help. A test holds docs/reference/flags.md to this table. */
#define RP_FLAGS(X)                                                                                \
    X(ENABLED, "is_profiling_enabled", RP_FLAG_BOOLEAN, false, false, true,                        \
      "profile at all; true by default under `rumprof run`, preloaded, or once enabled")           \
    X(CPU_TIME, "profiling_record_cpu_time", RP_FLAG_BOOLEAN, false, false, true,                  \
      "record CPU time as well as wall time")                                                      \
    X(CPU_TIME_ROLLOUT, "profiling_cpu_time_rollout", RP_FLAG_PERCENT, 100, 0, 100,                \
      "percent of sessions or installs in which profiling_record_cpu_time takes effect")           \
    X(CONTINUOUS_RATE, "profiling_continuous_sample_rate", RP_FLAG_PERCENT, 100, 0, 100,           \
      "percent of sessions or installs profiled continuously; 5 by default in a RUM app")          \
    X(LAUNCH_RATE, "profiling_app_launch_sample_rate", RP_FLAG_PERCENT, 5, 0, 100,                 \
      "percent of launches that are profiled")                                                     \
    X(OPERATION_RATE, "profiling_operation_sample_rate", RP_FLAG_PERCENT, 5, 0, 100,               \
      "percent of sessions whose operations are profiled")                                         \
    X(SAMPLING_HZ, "profiling_sampling_hz", RP_FLAG_INTEGER, 101, 1, 1000, "samples a second")     \
    X(WINDOW_SECONDS, "profiling_window_seconds", RP_FLAG_REAL, 60, 0.1, 600,                      \
      "the length of each window")

/* The default of profiling_continuous_sample_rate in a RUM app. */
#define RP_RUM_CONTINUOUS_RATE 5

/* Windows and entries store these numbers: add to the end only. */
#define RP_FLAG_ID(id, ...) RP_FLAG_##id,
enum rp_flag { RP_FLAGS(RP_FLAG_ID) RP_FLAG_COUNT };

struct rp_flag_info {
    const char *key;
    enum rp_flag_type type;
    double built_in, least, most;
    const char *help;
};

extern const struct rp_flag_info rp_flag_table[RP_FLAG_COUNT];

/* Weakest first. */
enum rp_layer {
    RP_LAYER_BUILT_IN,
    RP_LAYER_APPLICATION,
    RP_LAYER_REMOTE,
    RP_LAYER_HOST, /* rumprof_set_flag */
    RP_LAYER_DEFAULTS,
    RP_LAYER_ENVIRONMENT,
    RP_LAYER_COMMAND_LINE,
    RP_LAYER_COUNT,
};

/* As `status` and `flags list` print it. */
const char *rp_layer_name(enum rp_layer layer);

/* What one layer says. A zeroed one says nothing. Booleans are 0 and 1. */
struct rp_flag_layer {
    bool is_set[RP_FLAG_COUNT];
    double values[RP_FLAG_COUNT];
    bool is_bad[RP_FLAG_COUNT]; /* its file meant to set it, but the value or the key was wrong */
    bool is_unknown[RP_FLAG_COUNT]; /* and it had no last good value, so it is set to zero */
    uint64_t version;               /* of the signed document behind the remote layer; else 0 */
};

struct rp_flag_decision {
    double value;
    enum rp_layer layer;
    bool killed; /* the kill switch holds it at false */
};

/* Both return -EINVAL and leave the layer alone when the value does not suit the flag. */
int rp_flag_set(struct rp_flag_layer *layer, enum rp_flag flag, double value,
                struct rp_error *error);
/* Reads numbers with a point in any locale, and true, yes, on or 1 and their opposites. */
int rp_flag_set_text(struct rp_flag_layer *layer, enum rp_flag flag, const char *text,
                     struct rp_error *error);

/* The shortest decimal that the float stands for: 0.1 for 0.1f, which is 0.10000000149. */
double rp_flag_widen(float value);

/* The same words, for a switch that is not a flag. False when it is none of them. */
bool rp_flag_parse_switch(const char *text, bool *is_on);

/* Both write the same in any locale, and return `text`. */
#define RP_FLAG_TEXT_SIZE 64
const char *rp_flag_format(enum rp_flag flag, double value, char text[RP_FLAG_TEXT_SIZE]);
const char *rp_flag_describe_range(enum rp_flag flag, char text[RP_FLAG_TEXT_SIZE]);

/* Explains what the flag takes, and that `found` is not that. Returns -EINVAL. */
int rp_flag_refuse(enum rp_flag flag, const char *found, struct rp_error *error);

/* Whether a wrong value, with no good one before it, means zero: a switch's and a percentage's. */
bool rp_flag_fails_closed(enum rp_flag flag);

/* Gives each flag that is bad in a layer just read the value that it had before, or that zero. */
void rp_flag_keep_last_good(struct rp_flag_layer *layer, const struct rp_flag_layer *before);

struct rp_flag_decision rp_flag_decide(const struct rp_flag_layer layers[RP_LAYER_COUNT],
                                       enum rp_flag flag);

/* The flag with this key, or RP_FLAG_COUNT. */
enum rp_flag rp_flag_find(const char *key);

/* The flag that this key was probably meant to be, or RP_FLAG_COUNT. */
enum rp_flag rp_flag_find_similar(const char *key);

#endif
