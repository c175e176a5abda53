#include "spool/quota.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "base/format.h"
#include "base/sys.h"
#include "spool/format/entry.h"
#include "spool/format/layout.h"

#define BLOCK_SIZE 4096
#define SPARED_SPACE (32 * RP_MIB)
/* On a slow disk, time ends the work before the steps do. */
#define STEP_TIME_NS (16 * RP_US)
#define DROP_STEPS 8
/* These are taken however slow the disk is, so that every call gets somewhere. */
#define SURE_STEPS 64
/* A file that is still empty, or still temporary, after this long was left by a crash. */
#define SCRAP_AGE_NS (3600 * RP_SECOND)
#define FAR_AHEAD_NS (RP_SECOND * 18 * 3600)

/* In the order in which data moves, so that a file that moves meanwhile is not missed. */
enum { PENDING = 1, WINDOWS, OUTBOX, ASIDE, LATE_EVENTS };
static const char *const folder_names[] = {[PENDING] = RP_PENDING_FOLDER,
                                           [WINDOWS] = RP_WINDOWS_FOLDER,
                                           [OUTBOX] = RP_OUTBOX_FOLDER,
                                           [ASIDE] = RP_ASIDE_FOLDER,
                                           [LATE_EVENTS] = RP_LATE_EVENTS_FOLDER};

enum kind {
    STRANGE, /* a service will set it aside, or it is a hold on pending windows */
    SCRAP,   /* holds no data of its own */
    DATA,
    BATCH,
    DONE_BATCH,
    ASIDE_FILE,
    ASIDE_FOLDER,
};

struct sweeper {
    struct rp_quota *quota; /* with its ledger open */
    int steps_left, steps_taken;
    int64_t deadline_ns;
    int64_t epoch_ns, expired_before_ns;
};

struct file {
    struct sweeper *sweeper;
    int folder;
    const char *name;
    enum kind kind;
    int fd;
    uint64_t bytes, count; /* of the files in it, for a folder */
};

uint64_t rp_quota_charge(uint64_t size)
{
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

uint64_t rp_quota_size_limit(const struct rp_ledger_page *page)
{
    return page->size_limit ? page->size_limit : RP_QUOTA_DEFAULT_SIZE;
}

int64_t rp_quota_age_limit_ns(const struct rp_ledger_page *page)
{
    return page->age_limit_ns > 0 ? RP_MIN(page->age_limit_ns, RP_QUOTA_LONGEST_AGE_NS)
                                  : RP_QUOTA_DEFAULT_AGE_NS;
}

bool rp_quota_is_disk_short(int folder)
{
    uint64_t total, free;
    return rp_sys_disk_space(folder, &total, &free) == 0 && free < RP_MIN(total / 8, SPARED_SPACE);
}

static enum kind kind_of(uint64_t folder, const char *name, const struct rp_sys_status *status)
{
    int64_t time_ns;
    if (folder == ASIDE)
        return status->is_folder ? ASIDE_FOLDER : ASIDE_FILE;
    if (!rp_name_time(name, &time_ns))
        return STRANGE;
    if (status->is_folder && folder == WINDOWS && rp_name_ends_with(name, RP_BATCH_DONE_SUFFIX))
        return DONE_BATCH;
    if (status->is_folder && folder == WINDOWS && rp_name_ends_with(name, RP_BATCH_SUFFIX))
        return BATCH;
    if (!status->is_regular)
        return STRANGE;
    if (folder == OUTBOX && rp_name_ends_with(name, RP_FILE_TEMPORARY_SUFFIX))
        return SCRAP;
    if (folder == OUTBOX)
        return rp_name_ends_with(name, RP_ENTRY_SUFFIX) ? DATA : STRANGE;
    /* Its writer is about to lock it, and would give up if it found the lock taken. */
    if (rp_name_ends_with(name, RP_WINDOW_OPEN_SUFFIX))
        return status->size == 0 ? SCRAP : DATA;
    return rp_name_ends_with(name, RP_WINDOW_SEALED_SUFFIX) ? DATA : STRANGE;
}

static void spend(struct sweeper *sweeper, int steps)
{
    sweeper->steps_left -= steps;
    sweeper->steps_taken += steps;
}

static bool may_go_on(const struct sweeper *sweeper)
{
    return sweeper->steps_left > 0 &&
           (sweeper->steps_taken < SURE_STEPS || rp_monotonic_ns() < sweeper->deadline_ns);
}

static void measure_member(void *context, const char *name)
{
    struct file *file = context;
    struct rp_sys_status status;
    spend(file->sweeper, 1);
    if (rp_sys_stat_link(file->fd, name, &status) != 0)
        return;
    file->bytes += rp_quota_charge(status.size);
    file->count++;
}

static bool remove_member(void *context, const char *name)
{
    struct file *file = context;
    if (!may_go_on(file->sweeper))
        return false;
    spend(file->sweeper, DROP_STEPS);
    rp_sys_remove(file->fd, name);
    return true;
}

/* What is left when the steps run out goes in a later sweep. */
static bool remove_folder(struct file *file, const char *name)
{
    int64_t position = 0;
    rp_sys_list_from(file->fd, &position, remove_member, file);
    return rp_sys_remove_folder(file->folder, name) == 0;
}

static bool drop_batch(struct file *file)
{
    char done[NAME_MAX + 1] = "";
    rp_format_text(done, sizeof done, file->name);
    char *suffix = done;
    for (char *at = done; *at; at++)
        suffix = *at == '.' ? at : suffix;
    *suffix = '\0';
    rp_format_text(done, sizeof done, RP_BATCH_DONE_SUFFIX);
    if (rp_sys_rename(file->folder, file->name, done) != 0)
        return false;
    remove_folder(file, done);
    return true;
}

/* False while a writer or a service has it. The lock lasts until the descriptor is closed. */
static bool claim(struct file *file)
{
    if (file->fd < 0)
        file->fd = rp_sys_open(file->folder, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    int result = file->fd < 0 ? file->fd : rp_sys_try_lock(file->fd);
    if (result != -EBADF)
        return result == 0;
    /* NFS locks only what is open for writing. */
    rp_sys_close(file->fd);
    file->fd = rp_sys_open(file->folder, file->name, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
    return file->fd >= 0 && rp_sys_try_lock(file->fd) == 0;
}

static bool remove_file(struct file *file)
{
    spend(file->sweeper, DROP_STEPS);
    if (file->kind != ASIDE_FILE && !claim(file))
        return false;
    if (file->kind == BATCH)
        return drop_batch(file);
    if (file->kind == DONE_BATCH || file->kind == ASIDE_FOLDER)
        return remove_folder(file, file->name);
    return rp_sys_remove(file->folder, file->name) == 0;
}

static void count_drop(const struct file *file, bool is_expired)
{
    struct rp_quota *quota = file->sweeper->quota;
    uint64_t *counts = quota->ledger.page.counts.spool;
    if (file->kind == ASIDE_FILE || file->kind == ASIDE_FOLDER) {
        counts[RP_COUNTER_ASIDE_REMOVED]++;
    } else {
        enum rp_counter counter = is_expired ? RP_COUNTER_OVER_AGE : RP_COUNTER_OVER_SIZE;
        counts[counter] += file->count;
        if (file->count > 0)
            quota->ledger.page.rose_epoch_s.spool[counter] =
                (uint32_t)(file->sweeper->epoch_ns / RP_SECOND);
        *(is_expired ? &quota->dropped_over_age : &quota->dropped_over_size) += file->count;
    }
    rp_ledger_save(&quota->ledger);
}

/* Returns whether the file is still there. */
static bool judge(struct file *file, const struct rp_sys_status *status)
{
    struct sweeper *sweeper = file->sweeper;
    struct rp_sweep *sweep = &sweeper->quota->ledger.page.sweep;
    if (file->kind == DONE_BATCH) {
        remove_file(file);
        return false;
    }
    if (file->kind == SCRAP)
        return status->changed_epoch_ns > sweeper->epoch_ns - SCRAP_AGE_NS || !remove_file(file);

    int64_t time_ns = status->changed_epoch_ns;
    bool is_ours = rp_name_time(file->name, &time_ns);
    bool is_expired = time_ns < sweeper->expired_before_ns;
    /* A stray file, however large, must make room before any profile does. */
    if (!is_ours)
        time_ns = 0;
    /* It is from before the clock was set far back, and so older than the others. */
    if (time_ns - FAR_AHEAD_NS > sweeper->epoch_ns)
        time_ns -= INT64_MAX;
    if (is_expired || time_ns <= sweep->drop_through_ns) {
        if (!remove_file(file))
            return true;
        count_drop(file, is_expired);
        return false;
    }
    if (!rp_name_ends_with(file->name, RP_WINDOW_OPEN_SUFFIX) || file->kind != DATA || claim(file))
        rp_age_histogram_add(&sweep->ages, time_ns, file->bytes);
    return true;
}

static bool visit(void *context, const char *name)
{
    struct file file = *(const struct file *)context;
    struct rp_sweep *sweep = &file.sweeper->quota->ledger.page.sweep;
    struct rp_sys_status status;
    if (!may_go_on(file.sweeper))
        return false;
    spend(file.sweeper, 1);
    if (rp_sys_stat_link(file.folder, name, &status) != 0)
        return true;
    file.name = name;
    file.kind = kind_of(sweep->folder, name, &status);
    if (file.kind == STRANGE)
        return true;
    file.bytes = rp_quota_charge(status.size);
    file.count = !status.is_folder && sweep->folder != LATE_EVENTS;
    if (status.is_folder)
        file.fd = rp_sys_open(file.folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (file.fd >= 0 && file.kind != DONE_BATCH)
        rp_sys_list(file.fd, measure_member, &file);
    if (judge(&file, &status))
        sweep->bytes += file.bytes;
    if (file.fd >= 0)
        rp_sys_unlock(file.fd);
    rp_sys_close(file.fd);
    return true;
}

/* Goes on with the ledger's sweep. True when it reached the end, false when it is out of steps. */
static bool advance_sweep(struct sweeper *sweeper, int spool)
{
    struct rp_sweep *sweep = &sweeper->quota->ledger.page.sweep;
    for (; sweep->folder <= LATE_EVENTS; sweep->folder++, sweep->position = 0) {
        struct file blank = {.sweeper = sweeper, .fd = -1};
        blank.folder = rp_sys_open(spool, folder_names[sweep->folder], O_RDONLY | O_DIRECTORY);
        int result = blank.folder < 0
                         ? blank.folder
                         : rp_sys_list_from(blank.folder, &sweep->position, visit, &blank);
        rp_sys_close(blank.folder);
        /* A caller that is short of descriptors leaves the folder to the next. */
        if (result > 0 || result == -EMFILE || result == -ENFILE)
            return false;
    }
    return true;
}

static bool is_sweep_due(const struct rp_ledger_page *page)
{
    uint64_t limit = rp_quota_size_limit(page);
    /* A caller that found the ledger locked may never have told of its bytes. */
    return page->swept_bytes + page->added_bytes > limit || page->added_bytes > limit / 8 ||
           page->swept_ns == 0 ||
           (uint64_t)page->clock.steady_ns - (uint64_t)page->swept_ns >= RP_QUOTA_SWEEP_INTERVAL_NS;
}

static void begin_sweep(struct rp_ledger_page *page, int64_t drop_through_ns)
{
    page->sweep.folder = 1;
    page->sweep.position = 0;
    page->sweep.bytes = page->sweep.ages.count = page->added_bytes = 0;
    page->sweep.drop_through_ns = drop_through_ns;
}

/* Files go only for what a sweep has measured. Making room for a tenth more keeps sweeps rare. */
static void end_sweep(struct rp_ledger_page *page)
{
    struct rp_sweep *sweep = &page->sweep;
    uint64_t limit = rp_quota_size_limit(page);
    page->swept_bytes = sweep->bytes;
    page->swept_ns = page->clock.steady_ns;
    sweep->folder = 0;
    if (sweep->bytes > limit && sweep->ages.count > 0)
        begin_sweep(page, rp_age_histogram_cutoff_ns(
                              &sweep->ages, sweep->bytes - limit + limit / 10, limit / 20));
}

static void apply_changes(struct rp_quota *quota)
{
    struct rp_ledger_page *page = &quota->ledger.page;
    if (quota->size_limit > rp_quota_size_limit(page))
        page->sweep.drop_through_ns = INT64_MIN;
    if (quota->size_limit)
        page->size_limit = quota->size_limit;
    if (quota->age_limit_ns && quota->age_limit_ns != page->age_limit_ns) {
        page->age_limit_ns = quota->age_limit_ns;
        page->swept_ns = 0;
    }
    page->added_bytes += quota->added_bytes;
    if (quota->starts_over || (page->sweep.folder == 0 && is_sweep_due(page)))
        begin_sweep(page, INT64_MIN);
    quota->added_bytes = 0;
    quota->starts_over = false;
}

int rp_quota_enforce(struct rp_quota *quota, int spool, int steps)
{
    struct rp_ledger_page *page = &quota->ledger.page;
    int result = rp_ledger_open(&quota->ledger, spool);
    if (result == 0) {
        int64_t now_ns = rp_monotonic_ns();
        struct sweeper sweeper = {.quota = quota,
                                  .steps_left = steps,
                                  .deadline_ns = now_ns + steps * STEP_TIME_NS,
                                  .epoch_ns = rp_epoch_ns()};
        int64_t limit_ns = quota->age_limit_ns ? quota->age_limit_ns : rp_quota_age_limit_ns(page);
        sweeper.expired_before_ns =
            rp_age_advance(&page->clock, now_ns, sweeper.epoch_ns, limit_ns);
        apply_changes(quota);
        while (page->sweep.folder != 0 && advance_sweep(&sweeper, spool))
            end_sweep(page);
        result = rp_ledger_save(&quota->ledger);
    }
    rp_ledger_close(&quota->ledger);
    return result != 0 ? result : page->sweep.folder != 0;
}
