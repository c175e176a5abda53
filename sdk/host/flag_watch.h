/*
 * The watch notices changes to the defaults plist and to the remote one. A start sets it up on the
 * host's thread. After that flag_poll.c calls it on the sampler's thread, so nothing there
 * allocates, locks or calls the host.
 */
#ifndef RP_SDK_HOST_FLAG_WATCH_H
#define RP_SDK_HOST_FLAG_WATCH_H

#include "base/sys.h"
#include "rumprof.h"
#include "sdk/settings/settings.h"

#define RP_MAX_FILE_PROBLEMS 4

/* What is wrong with a file. Unused texts are empty, and the last byte of each is always 0. */
struct rp_file_problems {
    char texts[RP_MAX_FILE_PROBLEMS][RUMPROF_MAX_MESSAGE + 1];
};

struct rp_watched_file {
    enum rp_layer layer;
    char places[RP_DEFAULTS_PLACES][PATH_MAX]; /* the first that exists counts; may be empty */
    bool is_expected;                          /* its absence is worth a message */
    _Atomic int place;                         /* of the file in force, or -1 */
    struct rp_sys_status status;               /* when it was last read */
    int status_result;
    int reads_left;  /* even though its status stays the same */
    bool is_doubted; /* the last look found it gone or faulty, and did not yet believe that */
    _Atomic bool has_values; /* good ones, for all that it sets */
    /* These two change only under the context's lock. */
    struct rp_file_problems problems;
    bool is_unlogged;
};

enum { RP_WATCHED_DEFAULTS, RP_WATCHED_REMOTE, RP_WATCHED_FILES };

/* The last good values, from one watch of a process to its next. A zeroed one holds none. */
struct rp_flag_memory {
    struct rp_remembered_file {
        char first_place[PATH_MAX];
        int place;
        struct rp_flag_layer layer;
    } files[RP_WATCHED_FILES];
};

struct rp_flag_watch {
    const struct rp_flag_memory *memory; /* read only at the start */
    const struct rp_settings *settings;
    bool has_spool; /* prepared, so that last good values may be written to it */
    struct rp_sys_status root;
    int64_t due_ns; /* of the next look, on the monotonic clock */
    struct rp_watched_file files[RP_WATCHED_FILES];
};

/* Reads the defaults layer into the settings, for a first idea of whether to start. */
void rp_flag_watch_begin(struct rp_flag_watch *watch, struct rp_settings *settings,
                         const struct rp_flag_memory *memory);

/* Once their spool is prepared: reads both layers into the settings, and logs what is wrong. */
void rp_flag_watch_add_spool(struct rp_flag_watch *watch, struct rp_settings *settings,
                             const struct rp_logger *logger);

/* Brings each file's layer and problems up to date, if a look is due. True if it read anything. */
bool rp_flag_watch_look(struct rp_flag_watch *watch, int64_t now_ns,
                        struct rp_flag_layer layers[RP_LAYER_COUNT],
                        struct rp_file_problems problems[RP_WATCHED_FILES]);

/* On any thread. `layers` are those that the watch has kept up to date. */
void rp_flag_watch_remember(const struct rp_flag_watch *watch,
                            const struct rp_flag_layer layers[RP_LAYER_COUNT],
                            struct rp_flag_memory *memory);

/* In a forked child, whose parent may have been in the middle of a look. */
void rp_flag_watch_forget_parent(struct rp_flag_watch *watch);

void rp_file_problems_log(const struct rp_file_problems *problems, const struct rp_logger *logger);

#endif
