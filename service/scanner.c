#include "service/scanner.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spool/batch.h"
#include "spool/run_lock.h"

#define RETRY_INTERVAL_NS (10 * RP_SECOND)
/* A writer locks its file just after creating it, so a fresh empty one must be left alone. */
#define STALE_EMPTY_NS (60 * RP_SECOND)
/* The kernel may release a lock a moment after its holder has been reaped. */
#define LOCK_GRACE_NS (500 * RP_MS)
/* An observer that samples nothing looks at its processes once a second. */
#define OBSERVER_GRACE_NS (1500 * RP_MS)
#define LOCK_POLL_US 2000
/* On a full disk, trying the whole backlog again would cost as much as exporting it. */
#define MAX_DISK_FAILURES 4

/* Besides 0 for "dealt with" and errors, a visit may give one of these. */
enum { VISIT_AWAITS_BATCH = 1, VISIT_RESERVED };

struct unusable_file {
    char path[PATH_MAX];
    struct rp_error reason;
};

struct batch_contents {
    RP_ARRAY(struct rp_window) windows;
    RP_ARRAY(struct unusable_file) unusable;
    /* Of unusable windows too: a power cut may have emptied one after the entry was stored. */
    RP_ARRAY(struct rp_window_id) ids;
    rp_names names;
};

/* Whether this result of rp_window_read would be the same at every attempt. */
static bool is_unusable_window(int result)
{
    return result == -EBADMSG || result == -ENOTSUP || result == -ENODATA || result == -EFBIG;
}

static bool is_own(const struct rp_scanner *scanner, const struct rp_window *window)
{
    const struct rp_service_options *options = scanner->publisher.options;
    return options->temporary ||
           (options->run_id && strcmp(options->run_id, window->begin.run_id) == 0);
}

static bool is_late(struct rp_scanner *scanner)
{
    return rp_monotonic_ns() >= atomic_load(&scanner->deadline_ns);
}

static bool has_own_windows(const struct rp_scanner *scanner)
{
    return scanner->publisher.options->temporary || scanner->publisher.options->run_id;
}

static bool is_left_to_others(struct rp_scanner *scanner, const struct rp_window *window)
{
    return !is_own(scanner, window) &&
           (is_late(scanner) ||
            rp_run_lock_is_held(scanner->publisher.options->spool, window->begin.run_id));
}

static int remove_window(const char *path, struct rp_error *error)
{
    return unlink(path) == 0 ? 0 : rp_fail_errno(error, "cannot remove %s", path);
}

static int take_window(struct rp_scanner *scanner, struct rp_inventory_item *item, const char *path,
                       const struct rp_window *window, struct rp_error *error)
{
    struct rp_publisher *publisher = &scanner->publisher;
    bool sealed = rp_name_ends_with(path, RP_WINDOW_SEALED_SUFFIX);
    bool damaged = window->damaged || (sealed && window->seal == RP_SEAL_NONE);
    if (window->duration_ns > 0) {
        if (is_left_to_others(scanner, window))
            return VISIT_RESERVED;
        if (!damaged && !item->shown && !publisher->options->temporary &&
            rp_batch_accepts_window(window, rp_monotonic_ns(), rp_epoch_ns(), &item->member))
            return VISIT_AWAITS_BATCH;
        struct rp_window_id id = rp_window_id_of(window);
        int result = rp_publish(publisher, window, 1, &(struct rp_origin){path, &id, 1},
                                &item->shown, error);
        if (result != 0)
            return result;
    }
    if (!damaged)
        return remove_window(path, error);
    rp_error_set(error, "%s is damaged or cut short, and gave only its first %.2f s", path,
                 (double)window->duration_ns / RP_SECOND);
    return rp_publisher_set_aside(publisher, path, error, error);
}

static int visit_window(struct rp_scanner *scanner, struct rp_inventory_item *item,
                        const char *path, struct rp_error *error)
{
    bool open = rp_name_ends_with(path, RP_WINDOW_OPEN_SUFFIX);
    struct stat status;
    if (open && lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0) {
        rp_spool_remove_if_stale(path, STALE_EMPTY_NS);
        return 0;
    }
    int claim = rp_spool_claim(path, RP_CLAIM_FILE, error);
    if (claim < 0)
        return claim;
    struct rp_window window;
    int result = rp_window_read(path, &window, error);
    if (result == 0)
        result = take_window(scanner, item, path, &window, error);
    else if (result == -ENODATA && open)
        result = remove_window(path, error);
    else if (is_unusable_window(result))
        result = rp_publisher_set_aside(&scanner->publisher, path, error, error);
    rp_window_free(&window);
    rp_spool_release(claim);
    return result;
}

/*
 * The id points into the name, which is cut up. False when no host would give a window that name.
 */
static bool id_from_name(char *name, struct rp_window_id *id)
{
    char *first_dash, *last_dash = strrchr(name, '-'), *suffix;
    id->start_epoch_ns = strtoull(name, &first_dash, 10);
    if (*first_dash != '-' || last_dash == first_dash)
        return false;
    id->runtime_id = first_dash + 1;
    id->sequence = strtoull(last_dash + 1, &suffix, 10);
    *last_dash = '\0';
    return strcmp(suffix, RP_WINDOW_SEALED_SUFFIX) == 0 ||
           strcmp(suffix, RP_WINDOW_OPEN_SUFFIX) == 0;
}

static int read_member(struct batch_contents *batch, const char *folder, char *name,
                       struct rp_error *error)
{
    if (!rp_array_reserve(&batch->windows, 1) || !rp_array_reserve(&batch->unusable, 1) ||
        !rp_array_reserve(&batch->ids, 1))
        return rp_fail(error, -ENOMEM, "out of memory while reading %s", folder);
    struct unusable_file *file = &batch->unusable.items[batch->unusable.count];
    struct rp_window window = {0};
    rp_spool_join(file->path, folder, name);
    int result = rp_spool_check_regular(file->path, &file->reason);
    if (result == 0)
        result = rp_window_read(file->path, &window, &file->reason);
    if (result == 0) {
        batch->ids.items[batch->ids.count++] = rp_window_id_of(&window);
        batch->windows.items[batch->windows.count++] = window;
        return 0;
    }
    rp_window_free(&window);
    if (!is_unusable_window(result))
        return rp_fail(error, result, "%s", file->reason.message);
    batch->unusable.count++;
    batch->ids.count += id_from_name(name, &batch->ids.items[batch->ids.count]);
    return 0;
}

/* Fills a zeroed `batch`; free it whatever the result. */
static int read_batch(struct batch_contents *batch, const char *folder, struct rp_error *error)
{
    int result = rp_spool_list(folder, &batch->names, error);
    for (size_t i = 0; result == 0 && i < batch->names.count; i++)
        result = read_member(batch, folder, batch->names.items[i], error);
    return result;
}

static void free_batch(struct batch_contents *batch)
{
    for (size_t i = 0; i < batch->windows.count; i++)
        rp_window_free(&batch->windows.items[i]);
    free(batch->windows.items);
    free(batch->unusable.items);
    free(batch->ids.items);
    rp_names_free(&batch->names);
}

static int take_batch(struct rp_scanner *scanner, struct rp_inventory_item *item, const char *path,
                      struct rp_error *error)
{
    struct batch_contents batch = {0};
    int result = read_batch(&batch, path, error);
    if (result == 0 && batch.windows.count > 0) {
        result = is_left_to_others(scanner, &batch.windows.items[0]) ? VISIT_RESERVED
                                                                     : rp_batch_sync(path, error);
        struct rp_origin origin = {path, batch.ids.items, batch.ids.count};
        if (result == 0)
            result = rp_publish(&scanner->publisher, batch.windows.items, batch.windows.count,
                                &origin, &item->shown, error);
    }
    /* Not before, since the key needs their names. */
    for (size_t i = 0; result == 0 && i < batch.unusable.count; i++)
        result = rp_publisher_set_aside(&scanner->publisher, batch.unusable.items[i].path,
                                        &batch.unusable.items[i].reason, error);
    free_batch(&batch);
    return result != 0 ? result : rp_batch_remove(path, error);
}

/* A crash or a failure left it. */
static int visit_batch(struct rp_scanner *scanner, struct rp_inventory_item *item, const char *path,
                       struct rp_error *error)
{
    int claim = rp_spool_claim(path, RP_CLAIM_FOLDER, error);
    if (claim < 0)
        return claim;
    int result = rp_name_ends_with(path, RP_BATCH_SUFFIX) ? take_batch(scanner, item, path, error)
                                                          : rp_batch_remove(path, error);
    rp_spool_release(claim);
    return result;
}

static void record_result(struct rp_scanner *scanner, struct rp_inventory_item *item, int result,
                          const struct rp_error *error)
{
    item->retry_ns = rp_monotonic_ns() + RETRY_INTERVAL_NS;
    if (result == 0)
        scanner->disk_failures = 0;
    else if ((result == -ENOSPC || result == -EDQUOT || result == -EROFS) &&
             ++scanner->disk_failures >= MAX_DISK_FAILURES)
        scanner->disk_retry_ns = item->retry_ns;
    if (result == 0 || result == -ENOENT) {
        item->state = result == 0 ? RP_ITEM_GONE : RP_ITEM_BUSY;
    } else if (result == -EWOULDBLOCK) {
        item->state = RP_ITEM_BUSY;
    } else if (result > 0) {
        item->state = result == VISIT_AWAITS_BATCH ? RP_ITEM_AWAITS_BATCH : RP_ITEM_RESERVED;
    } else {
        item->state = RP_ITEM_FAILED;
        rp_publisher_note_error(&scanner->publisher, error);
    }
}

static void visit(struct rp_scanner *scanner, struct rp_inventory_item *item)
{
    char path[PATH_MAX];
    rp_spool_join(path, scanner->folder, item->name);
    struct rp_error error;
    int result;
    if (rp_name_ends_with(path, RP_WINDOW_SEALED_SUFFIX) ||
        rp_name_ends_with(path, RP_WINDOW_OPEN_SUFFIX))
        result = visit_window(scanner, item, path, &error);
    else if (rp_name_ends_with(path, RP_BATCH_SUFFIX) ||
             rp_name_ends_with(path, RP_BATCH_DONE_SUFFIX))
        result = visit_batch(scanner, item, path, &error);
    else
        result = rp_fail(&error, -EBADMSG, "%s is not a rumprof window", path);
    if (result == -EBADMSG || result == -ENOTEMPTY)
        result = rp_publisher_set_aside(&scanner->publisher, path, &error, &error);
    /* Something else that it needs is missing, such as the outbox. */
    if (result == -ENOENT && access(path, F_OK) == 0)
        result = -EIO;
    record_result(scanner, item, result, &error);
}

/* Moves the waiting window at `first`, and those that can join it, into the batch. */
static void fill_batch(struct rp_scanner *scanner, size_t first, const char *batch)
{
    const struct rp_batch_member leader = scanner->inventory.items[first].member;
    size_t count = 0, size = 0;
    for (size_t i = first; i < scanner->inventory.count; i++) {
        struct rp_inventory_item *item = &scanner->inventory.items[i];
        /* They are in order of their start, so no later one can join either. */
        if (item->state == RP_ITEM_AWAITS_BATCH &&
            item->member.start_epoch_ns - leader.start_epoch_ns >= leader.length_ns)
            return;
        if (item->state != RP_ITEM_AWAITS_BATCH || !rp_batch_accepts_member(&leader, &item->member))
            continue;
        struct rp_error error;
        record_result(scanner, item, rp_batch_add(batch, scanner->folder, item->name, &error),
                      &error);
        size += item->member.size;
        if (++count == RP_BATCH_MAX_WINDOWS || size >= RP_BATCH_MAX_BYTES)
            return;
    }
}

static void publish_batch(struct rp_scanner *scanner, size_t first)
{
    char batch[PATH_MAX];
    struct rp_error error;
    int claim = rp_batch_create(scanner->folder, batch, &error);
    if (claim < 0) {
        record_result(scanner, &scanner->inventory.items[first], claim, &error);
        return;
    }
    fill_batch(scanner, first, batch);
    struct rp_inventory_item *item = rp_inventory_add(&scanner->inventory, strrchr(batch, '/') + 1);
    if (item) {
        int result = take_batch(scanner, item, batch, &error);
        record_result(scanner, item, result == -ENOENT ? -EIO : result, &error);
    }
    rp_spool_release(claim);
}

static bool refresh(struct rp_scanner *scanner)
{
    struct rp_error error;
    /* A cleaner may have removed the spool, or its empty folders. */
    int result = rp_spool_prepare(scanner->publisher.options->spool, &error);
    if (result != 0)
        rp_publisher_note_error(&scanner->publisher, &error);
    result = rp_inventory_refresh(&scanner->inventory, scanner->folder, &error);
    if (result != 0)
        rp_publisher_note_error(&scanner->publisher, &error);
    return result == 0;
}

static bool is_out_of_time(struct rp_scanner *scanner)
{
    return is_late(scanner) && !has_own_windows(scanner);
}

static bool may_go_on(struct rp_scanner *scanner, bool everything)
{
    return !is_out_of_time(scanner) && (everything || rp_monotonic_ns() >= scanner->disk_retry_ns);
}

/* A run's windows are exported regardless, since its -o needs them. */
static bool may_export(struct rp_scanner *scanner)
{
    if (!scanner->was_blocked && !has_own_windows(scanner))
        scanner->was_blocked =
            rp_upload_permission_check(scanner->publisher.options->spool) != RP_UPLOAD_ALLOWED;
    return !scanner->was_blocked;
}

/* With `everything`, nothing waits for its time. */
static void scan(struct rp_scanner *scanner, bool everything)
{
    scanner->was_blocked = false;
    if (!everything && !may_go_on(scanner, false))
        return;
    if (!refresh(scanner)) {
        scanner->disk_retry_ns = rp_monotonic_ns() + RP_SECOND;
        return;
    }
    scanner->disk_failures = 0;
    rp_inventory *inventory = &scanner->inventory;
    int64_t now_ns = rp_monotonic_ns();
    for (size_t i = 0; i < inventory->count && may_go_on(scanner, everything); i++) {
        struct rp_inventory_item *item = &inventory->items[i];
        bool resting = item->state == RP_ITEM_FAILED || item->state == RP_ITEM_RESERVED;
        if (item->state != RP_ITEM_AWAITS_BATCH &&
            (everything || !resting || now_ns >= item->retry_ns) && may_export(scanner))
            visit(scanner, item);
    }
    now_ns = rp_monotonic_ns();
    for (size_t i = 0; i < inventory->count && may_go_on(scanner, everything); i++) {
        const struct rp_inventory_item *item = &inventory->items[i];
        if (item->state == RP_ITEM_AWAITS_BATCH && (everything || now_ns >= item->member.due_ns) &&
            may_export(scanner))
            publish_batch(scanner, i);
    }
}

int64_t rp_scanner_scan(struct rp_scanner *scanner, bool everything)
{
    scan(scanner, everything);
    int64_t next_ns = INT64_MAX;
    for (size_t i = 0; i < scanner->inventory.count; i++)
        if (scanner->inventory.items[i].state == RP_ITEM_AWAITS_BATCH)
            next_ns = RP_MIN(next_ns, scanner->inventory.items[i].member.due_ns);
    return RP_MAX(next_ns, scanner->disk_retry_ns);
}

static size_t count_failed(const struct rp_scanner *scanner)
{
    size_t count = 0;
    for (size_t i = 0; i < scanner->inventory.count; i++)
        count += scanner->inventory.items[i].state == RP_ITEM_FAILED;
    return count;
}

/*
 * Whether its lock is about to go, or it has just changed its name. An observer outside holds a
 * window for a tick after its host has ended.
 */
static bool is_about_to_be_free(struct rp_scanner *scanner, const struct rp_inventory_item *item)
{
    if (item->state != RP_ITEM_BUSY)
        return false;
    if (!rp_name_ends_with(item->name, RP_WINDOW_OPEN_SUFFIX))
        return rp_name_ends_with(item->name, RP_WINDOW_SEALED_SUFFIX);
    char path[PATH_MAX];
    rp_spool_join(path, scanner->folder, item->name);
    struct rp_window window;
    int result = rp_window_read(path, &window, NULL);
    bool ending = result == -ENOENT;
    if (result == 0 && !is_left_to_others(scanner, &window)) {
        uint64_t pid = window.begin.process_id;
        ending = window.seal != RP_SEAL_NONE ||
                 (pid > 0 && pid <= INT_MAX && kill((pid_t)pid, 0) != 0 && errno == ESRCH);
    }
    rp_window_free(&window);
    return ending;
}

size_t rp_scanner_flush(struct rp_scanner *scanner)
{
    for (int64_t until_ns = rp_monotonic_ns() + OBSERVER_GRACE_NS;
         rp_exec_lock_is_overdue(scanner->publisher.options->spool) &&
         rp_monotonic_ns() < until_ns && !is_late(scanner);)
        usleep(LOCK_POLL_US);
    scan(scanner, true);
    int64_t give_up_ns = rp_monotonic_ns() + LOCK_GRACE_NS;
    while (rp_monotonic_ns() < give_up_ns && !is_out_of_time(scanner) && !scanner->was_blocked) {
        bool waiting = false;
        for (size_t i = 0; !waiting && i < scanner->inventory.count; i++)
            waiting = is_about_to_be_free(scanner, &scanner->inventory.items[i]);
        if (!waiting)
            break;
        usleep(LOCK_POLL_US);
        scan(scanner, true);
    }
    return count_failed(scanner) + scanner->was_blocked;
}

static void show_unfinished(struct rp_scanner *scanner, struct rp_inventory_item *item)
{
    char path[PATH_MAX];
    rp_spool_join(path, scanner->folder, item->name);
    struct rp_window window;
    struct rp_error error;
    int result = rp_window_read(path, &window, NULL);
    if (result == -ENOENT && rp_name_ends_with(path, RP_WINDOW_OPEN_SUFFIX)) {
        /* It was sealed since the last look. */
        rp_window_free(&window);
        char *suffix = strrchr(path, '.');
        memcpy(suffix, RP_WINDOW_SEALED_SUFFIX, sizeof RP_WINDOW_SEALED_SUFFIX);
        result = rp_window_read(path, &window, NULL);
    }
    if (result == 0 && window.duration_ns > 0 && is_own(scanner, &window)) {
        if (rp_publish(&scanner->publisher, &window, 1, NULL, &item->shown, &error) != 0)
            rp_publisher_note_error(&scanner->publisher, &error);
        else if (item->state == RP_ITEM_BUSY)
            scanner->publisher.report.windows_unfinished++;
    }
    rp_window_free(&window);
}

void rp_scanner_finish(struct rp_scanner *scanner)
{
    struct rp_service_report *report = &scanner->publisher.report;
    report->last_error.message[0] = '\0';
    rp_scanner_flush(scanner);
    report->windows_failed = count_failed(scanner);
    for (size_t i = 0; i < scanner->inventory.count; i++) {
        struct rp_inventory_item *item = &scanner->inventory.items[i];
        bool is_open = rp_name_ends_with(item->name, RP_WINDOW_OPEN_SUFFIX);
        report->windows_put_off +=
            item->state == RP_ITEM_NEW || item->state == RP_ITEM_AWAITS_BATCH;
        report->windows_left_to_others +=
            item->state == RP_ITEM_RESERVED || (item->state == RP_ITEM_BUSY && !is_open);
        bool left = item->state == RP_ITEM_BUSY || item->state == RP_ITEM_FAILED;
        if (left && !item->shown && has_own_windows(scanner))
            show_unfinished(scanner, item);
    }
}
