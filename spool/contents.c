#include "spool/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/sys.h"
#include "spool/format/entry.h"
#include "spool/quota.h"
#include "spool/spool.h"

struct walk {
    struct rp_contents *contents;
    int folder;
};

static int walk_folder(struct rp_contents *contents, int parent, const char *name,
                       void (*visit)(void *walk, const char *name))
{
    struct walk walk = {contents, rp_sys_open(parent, name, O_RDONLY | O_DIRECTORY)};
    int result = walk.folder < 0 ? walk.folder : rp_sys_list(walk.folder, visit, &walk);
    rp_sys_close(walk.folder);
    return result == -ENOENT ? 0 : result;
}

static void add(struct rp_contents_group *group, int folder, const char *name)
{
    struct rp_sys_status status;
    if (rp_sys_stat_link(folder, name, &status) != 0)
        return;
    int64_t time_ns = status.changed_epoch_ns;
    rp_name_time(name, &time_ns);
    if (group->count++ == 0 || time_ns < group->oldest_epoch_ns)
        group->oldest_epoch_ns = time_ns;
    group->bytes += rp_quota_charge(status.size);
}

static void visit_batched(void *context, const char *name)
{
    const struct walk *walk = context;
    add(&walk->contents->windows, walk->folder, name);
}

static void visit_window(void *context, const char *name)
{
    const struct walk *walk = context;
    if (rp_name_ends_with(name, RP_WINDOW_OPEN_SUFFIX))
        add(&walk->contents->open_windows, walk->folder, name);
    else if (rp_name_ends_with(name, RP_WINDOW_SEALED_SUFFIX))
        add(&walk->contents->windows, walk->folder, name);
    else if (rp_name_ends_with(name, RP_BATCH_SUFFIX))
        walk_folder(walk->contents, walk->folder, name, visit_batched);
}

static void visit_pending(void *context, const char *name)
{
    const struct walk *walk = context;
    if (rp_name_ends_with(name, RP_WINDOW_OPEN_SUFFIX) ||
        rp_name_ends_with(name, RP_WINDOW_SEALED_SUFFIX))
        add(&walk->contents->pending, walk->folder, name);
}

static void visit_entry(void *context, const char *name)
{
    const struct walk *walk = context;
    if (rp_name_ends_with(name, RP_ENTRY_SUFFIX))
        add(&walk->contents->entries, walk->folder, name);
}

static void visit_aside(void *context, const char *name)
{
    const struct walk *walk = context;
    add(&walk->contents->aside, walk->folder, name);
}

uint64_t rp_contents_bytes(const struct rp_contents *contents)
{
    return contents->pending.bytes + contents->open_windows.bytes + contents->windows.bytes +
           contents->entries.bytes + contents->aside.bytes;
}

int rp_contents_measure(const char *spool, struct rp_contents *contents, struct rp_error *error)
{
    static const struct {
        const char *name;
        void (*visit)(void *walk, const char *name);
    } folders[] = {{RP_PENDING_FOLDER, visit_pending},
                   {RP_WINDOWS_FOLDER, visit_window},
                   {RP_OUTBOX_FOLDER, visit_entry},
                   {RP_ASIDE_FOLDER, visit_aside}};
    *contents = (struct rp_contents){0};
    for (size_t i = 0; i < RP_COUNT(folders); i++) {
        char path[PATH_MAX];
        rp_spool_join(path, spool, folders[i].name);
        int result = walk_folder(contents, RP_SYS_CURRENT_FOLDER, path, folders[i].visit);
        if (result != 0)
            return rp_fail(error, result, "cannot list %s: %s", path, strerror(-result));
    }
    return 0;
}
