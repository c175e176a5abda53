/*
 * Finds the processes that say no hello. Ids are handed out in order, so trying the new ones costs
 * nothing while none is born, and also finds a daemon whose parent has gone at once.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sys.h"
#include "sampler/linux/procfs.h"
#include "sampler/linux/remote/process_files.h"
#include "sampler/linux/timer.h"
#include "tools/observer/tree.h"

#define QUIET_NS RP_SECOND
#define QUIET_INTERVAL_NS (40 * RP_MS)
#define HIGHEST_MAX_ID (4 * 1024 * 1024)

/* The file's last number, or 0. */
static int read_last_number(int file)
{
    char text[128] = "";
    if (file >= 0)
        rp_sys_read_at(file, text, sizeof text - 1, 0);
    const char *space = strrchr(text, ' ');
    return (int)strtol(space ? space : text, NULL, 10);
}

static bool read_stat(pid_t id, struct rp_process_stat *stat)
{
    int folder = rp_process_open(id);
    bool is_read = rp_process_read_stat(folder, stat);
    rp_sys_close(folder);
    return is_read;
}

void rp_discovery_start(struct rp_discovery *discovery)
{
    int limit = rp_sys_open(AT_FDCWD, "/proc/sys/kernel/pid_max", O_RDONLY);
    int max_id = read_last_number(limit);
    rp_sys_close(limit);
    *discovery = (struct rp_discovery){
        .counter_file = rp_sys_open(AT_FDCWD, "/proc/loadavg", O_RDONLY),
        .max_id = max_id > 0 ? max_id : HIGHEST_MAX_ID,
        .reapers = {1},
        .reaper_count = 1,
    };
    discovery->last_id = discovery->earlier_id = read_last_number(discovery->counter_file);
    struct rp_process_stat stat = {.parent = getppid()};
    do
        discovery->reapers[discovery->reaper_count++] = stat.parent;
    while (discovery->reaper_count < RP_MAX_REAPERS && read_stat(stat.parent, &stat) &&
           stat.parent > 1);
}

struct rp_remote_start rp_discovery_birth(pid_t id, int64_t earliest_ns)
{
    int64_t used_ns = RP_MAX(0, rp_other_process_cpu_ns(id)), now_ns = rp_monotonic_ns();
    int64_t latest_ns =
        RP_MAX(earliest_ns, RP_MIN(earliest_ns + RP_PROCFS_TICK_NS, now_ns - used_ns));
    return (struct rp_remote_start){.time_ns = RP_MIN(now_ns, (earliest_ns + latest_ns) / 2)};
}

static bool is_reaper(const struct rp_discovery *discovery, pid_t id)
{
    for (size_t i = 0; i < discovery->reaper_count; i++)
        if (discovery->reapers[i] == id)
            return true;
    return false;
}

static void try_id(struct rp_tree *tree, pid_t id, bool is_new)
{
    /* The clock fails for a thread's id and for a process that has gone, which most have. */
    if (rp_other_process_cpu_ns(id) < 0 || id == getpid() || rp_tree_find(tree, id))
        return;
    struct rp_process_stat stat;
    int folder = rp_process_open(id);
    if (rp_process_read_stat(folder, &stat) && !(stat.is_exiting && stat.thread_count <= 1)) {
        const struct rp_member *parent = rp_tree_find(tree, stat.parent);
        struct rp_member *member = NULL;
        if (parent || (!tree->attaches && is_reaper(&tree->discovery, stat.parent) &&
                       rp_tree_is_named_by(tree, folder)))
            member = rp_tree_add(tree, id,
                                 is_new ? rp_discovery_birth(id, stat.birth_ns)
                                        : (struct rp_remote_start){0},
                                 parent ? parent->group : NULL);
        if (member && parent) {
            member->has_own_sdk = parent->has_own_sdk && stat.is_copy;
            memcpy(member->home, parent->home, sizeof member->home);
        }
    }
    rp_sys_close(folder);
}

void rp_discovery_find_new(struct rp_tree *tree, int64_t now_ns, bool is_urgent)
{
    struct rp_discovery *discovery = &tree->discovery;
    if (!is_urgent && now_ns - discovery->found_ns > QUIET_NS &&
        now_ns - discovery->read_ns < QUIET_INTERVAL_NS)
        return;
    discovery->read_ns = now_ns;
    int newest = read_last_number(discovery->counter_file);
    if (newest <= 0)
        return;
    /* Each is tried twice, since a process has its id a moment before it can be found by it. */
    discovery->max_id = RP_MAX(discovery->max_id, newest);
    for (int id = discovery->earlier_id; id != newest;) {
        id = id >= discovery->max_id ? 1 : id + 1;
        try_id(tree, id, true);
    }
    discovery->earlier_id = discovery->last_id;
    discovery->last_id = newest;
}

static void try_listed(void *tree, const char *name)
{
    pid_t id = (pid_t)strtol(name, NULL, 10);
    if (id > 0)
        try_id(tree, id, false);
}

void rp_discovery_find_old(struct rp_tree *tree)
{
    int folder = rp_sys_open(AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY);
    /* A child may have a lower id than its parent. */
    for (size_t count = 0; folder >= 0 && count != tree->members.count;) {
        count = tree->members.count;
        rp_sys_list(folder, try_listed, tree);
    }
    rp_sys_close(folder);
}
