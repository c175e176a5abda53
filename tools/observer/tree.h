/*
 * The tree is the processes that the observer follows, each with its own loop and windows. Three
 * files share it, on the observer's one thread: admission.c takes processes in, discovery.c finds
 * those that have no stub, and tree.c samples them and sees them out.
 */
#ifndef RP_TOOLS_OBSERVER_TREE_H
#define RP_TOOLS_OBSERVER_TREE_H

#include "base/clock.h"
#include "sampler/budget.h"
#include "sampler/linux/remote/remote.h"
#include "sampler/loop.h"
#include "tools/observer/greeter.h"
#include "tools/observer/groups.h"

#define RP_MAX_REAPERS 32
#define RP_REMEMBERED_REFUSALS 256
/* How soon a process that is between two states gets its next visit, at the latest. */
#define RP_FOLLOW_UP_NS (15 * RP_MS)

/* One program in one process. After exec, another takes its place. */
struct rp_member {
    pid_t id;
    struct rp_remote *remote; /* NULL for one visit, in which its stub may say hello */
    struct rp_group *group;   /* NULL if it was not asked for. Until then, its parent's */
    struct rp_loop *loop;     /* NULL until its first visit, since most forks call exec by then */
    const char *refusal;      /* its group's, until that is counted */
    uint32_t plan_number;
    unsigned weight;    /* its part in the observer's work since the budget was last charged */
    bool is_left_alone; /* it is only watched for an exec or its end */
    bool has_own_sdk;
    bool is_root;      /* a command named it */
    bool has_vanished; /* at the last visit */
    bool is_dirty;     /* it has moved since its last checkpoint */
    int64_t polled_ns, moved_ns, written_ns, checkpoint_due_ns, window_due_ns, hello_ns;
    /* While it is still among many: the interval that its next poll stands for, and that poll. */
    int64_t interval_start_ns, interval_end_ns, look_ns;
    uint64_t found_visit;
    unsigned admission_count;
    struct rp_remote_start start;
    struct rp_sampler_config config;
    struct rp_history history;
    char name[NAME_MAX + 1];
    char home[PATH_MAX]; /* its $HOME, which uploads hide */
};

/* A visit passes over a member that is still without touching its memory, which is cold. */
struct rp_member_slot {
    struct rp_member *member;
    int64_t passed_until_ns;
};

struct rp_discovery {
    int counter_file;
    int64_t read_ns,
        found_ns; /* when that was last read, and when the tree last gained a process */
    int max_id, last_id, earlier_id; /* of processes: the limit, and the last two readings */
    size_t reaper_count;
    pid_t reapers[RP_MAX_REAPERS]; /* whom an orphan of the tree may get as its parent */
};

struct rp_tree {
    const struct rp_observer_address *address;
    enum rp_sampler_choice choice;
    bool attaches; /* every process is of the first group */
    struct rp_identity own;
    struct rp_groups groups;
    struct rp_discovery discovery;
    RP_ARRAY(struct rp_member_slot) members;
    size_t max_members; /* for which there are descriptors */
    /* For the next window that is written with the observer's own rights. */
    const char *refusal;
    uint64_t refused_count;
    pid_t refused_ids[RP_REMEMBERED_REFUSALS]; /* by id, since one process may ask several times */
    uint32_t sdk_count;

    struct rp_budget budget;
    struct rp_spending spending;
    int64_t charged_ns, charged_cpu_ns;
    int64_t fixed_cpu_ns;  /* since then, on work that rarer ticks would not lessen */
    int64_t heard_ns;      /* when the last hellos were taken */
    int64_t shared_cpu_ns; /* that windows have been told of */
    uint64_t visit_count;
    uint32_t plan_count; /* the groups', at the last visit */
    pid_t first_id;      /* of the first member that it ever had */
    size_t still_count;
};

/* tree.c */

struct rp_member *rp_tree_find(const struct rp_tree *tree, pid_t id);
/* Counts a process that is not profiled. `reason` is a constant, or NULL for want of room. */
void rp_tree_refuse(struct rp_tree *tree, pid_t id, const char *reason);
/* One that has no remote yet. NULL, which is counted, when there is no room. */
struct rp_member *rp_tree_add(struct rp_tree *tree, pid_t id, struct rp_remote_start start,
                              struct rp_group *group);
void rp_member_set_group(struct rp_member *member, struct rp_group *group);
/* Seals its window, and leaves it as rp_tree_add would, for the program that follows an exec. */
void rp_tree_succeed(struct rp_tree *tree, struct rp_member *member);
/* It has ended, or is to be followed no more. */
void rp_tree_remove(struct rp_tree *tree, struct rp_member *member);
/* Ends its window, which is kept or not, and samples it no more. */
void rp_tree_leave_to_sdk(struct rp_tree *tree, struct rp_member *member, bool keeps_window);
/*
 * Does what is due for each process. With `flushes`, all are polled and get a checkpoint.
 * Returns when it must be called again at the latest.
 */
int64_t rp_tree_visit(struct rp_tree *tree, int64_t planned_ns, int64_t now_ns, bool flushes);
/* If no window has said why some process was refused, leaves one that says only that. */
void rp_tree_tell_refusal(struct rp_tree *tree);
/* Whether any of its processes is profiled, or may start one that is. */
bool rp_tree_has_hosts(const struct rp_tree *tree);

/* admission.c */

/* An rp_greeting_taker. */
void rp_tree_greet(void *tree, const struct rp_greeting *greeting);
/* For a member whose stub has not said hello. False if it is gone. */
bool rp_tree_admit(struct rp_tree *tree, struct rp_member *member);
/* Whether the environment in /proc/PID names this observer. */
bool rp_tree_is_named_by(const struct rp_tree *tree, int folder);

/* discovery.c */

void rp_discovery_start(struct rp_discovery *discovery);
/* Adds the processes that the tree has started. Unless urgent, it looks rarely while none is born.
 */
void rp_discovery_find_new(struct rp_tree *tree, int64_t now_ns, bool is_urgent);
/* Adds the descendants that members already have. Their time counts from now. */
void rp_discovery_find_old(struct rp_tree *tree);
/* From its birth, as near as /proc tells. */
struct rp_remote_start rp_discovery_birth(pid_t id, int64_t earliest_ns);

#endif
