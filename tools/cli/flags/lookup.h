/*
 * Looks up one service's flags, layer by layer, as a program started in this environment would find
 * them. The subcommands of `rumprof flags` call it on the main thread.
 */
#ifndef RP_TOOLS_CLI_FLAGS_LOOKUP_H
#define RP_TOOLS_CLI_FLAGS_LOOKUP_H

#include <jansson.h>

#include "base/buffer.h"
#include "sdk/settings/settings.h"
#include "tools/cli/commands.h"

/* Those that find the files and choose the remote rules, and those that set a flag. */
#define RP_FLAGS_FILE_OPTIONS                                                                      \
    (RP_OPTION_BIT(SERVICE) | RP_OPTION_BIT(SPOOL) | RP_OPTION_BIT(DEFAULTS) |                     \
     RP_OPTION_BIT(ENV) | RP_OPTION_BIT(APP_VERSION) | RP_OPTION_BIT(APPLICATION_ID))
#define RP_FLAGS_VALUE_OPTIONS (RP_OPTION_BIT(CPU_TIME) | RP_OPTION_BIT(HZ) | RP_OPTION_BIT(WINDOW))

/* Of --json, which docs/reference/flags.md defines. Raised only when a member goes or changes its
 * meaning. */
#define RP_FLAGS_JSON_FORMAT 1

struct rp_flags_lookup {
    struct rp_options options;
    struct rp_settings settings;
    const char *service; /* NULL when only a path was given, which does not reveal it */
    bool as_json;
    char files[RP_LAYER_COUNT][PATH_MAX]; /* empty for a layer that has none */
    bool is_damaged;                      /* one of them could not be read */
    json_t *problems;                     /* the messages that reading gave */
};

/*
 * Finds the service's files, lets `act` work, and returns its exit status. Given neither a name
 * nor a path, it refuses, and names the services that it finds.
 */
int rp_flags_with_lookup(const struct rp_invocation *invocation,
                         int (*act)(struct rp_flags_lookup *lookup, char **operands));

/* Reads the files and decides the flags. Says what is wrong with them, unless `as_json`. */
void rp_flags_lookup_read(struct rp_flags_lookup *lookup);

/* False when a file is damaged, or gets this flag wrong; RP_FLAG_COUNT means any flag. */
bool rp_flags_lookup_is_sound(const struct rp_flags_lookup *lookup, enum rp_flag flag);

/* The file, variable or option in which this layer sets the flag, or "". */
const char *rp_flags_lookup_origin(const struct rp_flags_lookup *lookup, enum rp_flag flag,
                                   enum rp_layer layer);

/* Appends, for example, "profiling_sampling_hz is 50 (environment: RUMPROF_HZ)". */
void rp_flags_lookup_explain(const struct rp_flags_lookup *lookup, enum rp_flag flag,
                             struct rp_buffer *text);

/* Prints what all of the JSON documents hold and one more member, which it frees. */
int rp_flags_lookup_print_json(const struct rp_flags_lookup *lookup, const char *name,
                               json_t *member);

/* The flag that a user typed. Else it says what they may have meant, and gives RP_FLAG_COUNT. */
enum rp_flag rp_flags_find_typed(const char *key);

#endif
