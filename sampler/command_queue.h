/*
 * This queue carries plans and RUM context, in order, to the sampler's loop. The SDK posts from any
 * thread through rp_sampler_post, under a lock that nobody holds for longer than a copy.
 */
#ifndef RP_SAMPLER_COMMAND_QUEUE_H
#define RP_SAMPLER_COMMAND_QUEUE_H

#include "sampler/plan.h"
#include "spool/format/window_records.h"

#define RP_MAX_OPEN_HANGS 64
#define RP_ID_SIZE 65
#define RP_TEXT_SIZE 201

struct rp_view {
    char id[RP_ID_SIZE], name[RP_TEXT_SIZE]; /* no view: an empty id */
};

struct rp_rum_event {
    enum rp_event_type type;
    bool has_ended;
    int64_t start_epoch_ns, duration_ns;
    char id[RP_ID_SIZE], name[RP_TEXT_SIZE];
    uint64_t thread; /* of a hang, or 0 */
};

enum rp_sampler_command_kind {
    RP_SAMPLER_COMMAND_PLAN,
    RP_SAMPLER_COMMAND_VIEW,
    RP_SAMPLER_COMMAND_OFFSET,
    RP_SAMPLER_COMMAND_EVENT,
    RP_SAMPLER_COMMAND_KINDS
};

struct rp_sampler_command {
    enum rp_sampler_command_kind kind;
    /* It begins or ends a hang, which counts as fatal if the process dies between the two. */
    bool is_urgent;
    int64_t time_ns; /* set when it is posted */
    union {
        struct rp_plan plan;
        struct rp_view view;
        int64_t server_offset_ns;
        struct rp_rum_event event;
    };
};

/* False when memory ran out. */
bool rp_command_queue_open(void);
void rp_command_queue_close(void);

/* In a forked child, where the lock's holder is gone and the commands are not mapped. */
void rp_command_queue_forget_parent(void);

/*
 * False when it is closed, or has no room for an event, which is counted. Of the other kinds, the
 * newest replaces the one before it when room runs out.
 */
bool rp_command_queue_post(const struct rp_sampler_command *command);

/* On the sampler's thread: the commands since the last call, which are valid until the next. */
size_t rp_command_queue_take(const struct rp_sampler_command **commands, uint64_t *dropped_events);

#endif
