#include "spool/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/sys.h"
#include "spool/format/entry.h"
#include "spool/quota.h"
#include "spool/spool.h"

enum place { PENDING, WINDOWS, OUTBOX, ASIDE, LATE_EVENTS, BATCH };

struct walk {
    struct rp_contents *contents;
    enum place place;
    int folder;
};

static void visit(void *context, const char *name);

static int walk_folder(struct rp_contents *contents, int parent, const char *name, enum place place)
{
    struct walk walk = {contents, place, rp_sys_open(parent, name, O_RDONLY | O_DIRECTORY)};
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

static void visit(void *context, const char *name)
{
    const struct walk *walk = context;
    struct rp_contents *contents = walk->contents;
    const struct {
        enum place place;
        const char *suffix;
        struct rp_contents_group *group;
    } kinds[] = {
        {PENDING, RP_WINDOW_OPEN_SUFFIX, &contents->pending},
        {PENDING, RP_WINDOW_SEALED_SUFFIX, &contents->pending},
        {WINDOWS, RP_WINDOW_OPEN_SUFFIX, &contents->open_windows},
        {WINDOWS, RP_WINDOW_SEALED_SUFFIX, &contents->windows},
        {BATCH, "", &contents->windows},
        {OUTBOX, RP_ENTRY_SUFFIX, &contents->entries},
        {ASIDE, "", &contents->aside},
        {LATE_EVENTS, "", &contents->late_events},
    };
    for (size_t i = 0; i < RP_COUNT(kinds); i++)
        if (kinds[i].place == walk->place && rp_name_ends_with(name, kinds[i].suffix))
            add(kinds[i].group, walk->folder, name);
    if (walk->place == WINDOWS && rp_name_ends_with(name, RP_BATCH_SUFFIX))
        walk_folder(contents, walk->folder, name, BATCH);
}

uint64_t rp_contents_bytes(const struct rp_contents *contents)
{
    return contents->pending.bytes + contents->open_windows.bytes + contents->windows.bytes +
           contents->entries.bytes + contents->aside.bytes + contents->late_events.bytes;
}

int rp_contents_measure(const char *spool, struct rp_contents *contents, struct rp_error *error)
{
    static const char *const folders[] = {[PENDING] = RP_PENDING_FOLDER,
                                          [WINDOWS] = RP_WINDOWS_FOLDER,
                                          [OUTBOX] = RP_OUTBOX_FOLDER,
                                          [ASIDE] = RP_ASIDE_FOLDER,
                                          [LATE_EVENTS] = RP_LATE_EVENTS_FOLDER};
    *contents = (struct rp_contents){0};
    for (size_t i = 0; i < RP_COUNT(folders); i++) {
        char path[PATH_MAX];
        rp_spool_join(path, spool, folders[i]);
        int result = walk_folder(contents, RP_SYS_CURRENT_FOLDER, path, (enum place)i);
        if (result != 0)
            return rp_fail(error, result, "cannot list %s: %s", path, strerror(-result));
    }
    return 0;
}
