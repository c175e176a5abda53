#include "sdk/host/flag_watch.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
#include "sampler/os.h"
#include "spool/spool.h"

#define LOOK_NS RP_SECOND
/* An editor may move the file away, or empty it, just before it writes the new one. */
#define SECOND_LOOK_NS (200 * RP_MS)
/* File times may be as coarse as 2 s, so a second edit can leave the status as it was. */
#define READS_AFTER_CHANGE 4

static const char new_root_note[] =
    "The process changed its root folder, so it keeps the flags that it had until it is restarted.";

static void keep_problem(void *context, enum rp_log_level level, const char *message)
{
    (void)level;
    struct rp_file_problems *problems = context;
    size_t slot = 0;
    while (slot < RP_MAX_FILE_PROBLEMS && problems->texts[slot][0])
        slot++;
    if (slot < RP_MAX_FILE_PROBLEMS)
        rp_format_text(problems->texts[slot], sizeof problems->texts[slot], message);
}

void rp_file_problems_log(const struct rp_file_problems *problems, const struct rp_logger *logger)
{
    for (size_t i = 0; i < RP_MAX_FILE_PROBLEMS && problems->texts[i][0]; i++)
        rp_log(logger, RP_LOG_WARNING, "%s", problems->texts[i]);
}

static bool is_same_file(const struct rp_sys_status *a, const struct rp_sys_status *b)
{
    return a->device == b->device && a->inode == b->inode;
}

static bool is_unchanged(const struct rp_sys_status *a, const struct rp_sys_status *b)
{
    return is_same_file(a, b) && a->size == b->size &&
           a->modified_epoch_ns == b->modified_epoch_ns &&
           a->changed_epoch_ns == b->changed_epoch_ns;
}

static struct rp_flag_source source_at(const struct rp_flag_watch *watch,
                                       const struct rp_watched_file *file, int place)
{
    return rp_settings_source(watch->settings, file->layer, place < 0 ? "" : file->places[place]);
}

/* A file that was in force and can no longer be reached, as after a change of user, has not gone.
 */
static int find_place(const struct rp_flag_watch *watch, const struct rp_watched_file *file)
{
    for (int place = 0; place < RP_DEFAULTS_PLACES && file->places[place][0]; place++) {
        struct rp_sys_status link;
        int result = rp_sys_stat_link(RP_SYS_CURRENT_FOLDER, file->places[place], &link);
        if (result == 0 || file->is_expected)
            return place;
        if (result == -ENOENT || result == -ENOTDIR)
            continue;
        struct rp_flag_source source = source_at(watch, file, place);
        if (place == file->place || rp_source_recall(&source, &(struct rp_flag_layer){0}))
            return place;
    }
    return -1;
}

/* The fault is not in the file, so its status will not show its end. */
static bool may_pass(int result)
{
    return result != 0 && result != -EBADMSG && result != -EFBIG && result != -EINVAL &&
           result != -ENOENT;
}

/* For the next process. The service does the same for the remote flags. */
static void store_last_good(const struct rp_flag_watch *watch, const struct rp_flag_source *source,
                            const struct rp_source_reading *reading)
{
    if (!watch->has_spool || source->layer != RP_LAYER_DEFAULTS)
        return;
    bool is_absent = reading->state == RP_SOURCE_ABSENT;
    if (is_absent || reading->result == 0)
        rp_source_remember(source, !is_absent && rp_os_may_write_here() ? &reading->layer : NULL);
}

/* Returns whether the file is to be read. */
static bool check_status(struct rp_watched_file *file, int place)
{
    struct rp_sys_status status = {0};
    int result =
        place < 0 ? -ENOENT : rp_sys_stat(RP_SYS_CURRENT_FOLDER, file->places[place], &status);
    if (place != file->place || result != file->status_result ||
        !is_unchanged(&status, &file->status))
        file->reads_left = READS_AFTER_CHANGE;
    file->status = status;
    file->status_result = result;
    return file->reads_left > 0;
}

static bool follow_file(const struct rp_flag_watch *watch, struct rp_watched_file *file,
                        bool may_doubt, struct rp_flag_layer *layer,
                        struct rp_file_problems *problems)
{
    int place = find_place(watch, file);
    if (!check_status(file, place))
        return false;
    struct rp_flag_source source = source_at(watch, file, place);
    struct rp_source_reading reading = {.result = -ENOENT};
    struct rp_file_problems found = {0};
    if (place >= 0)
        reading = rp_source_read(&source, file->has_values ? layer : NULL,
                                 &(struct rp_logger){keep_problem, &found});
    bool has_lost_file = file->place >= 0 && (place < 0 || place > file->place);
    bool has_new_fault = reading.result != 0 && memcmp(&found, problems, sizeof found) != 0;
    file->is_doubted = may_doubt && !file->is_doubted && (has_lost_file || has_new_fault);
    if (file->is_doubted)
        return false;
    file->reads_left -= !may_pass(reading.result);
    file->place = place;
    file->has_values = reading.state == RP_SOURCE_READ || reading.state == RP_SOURCE_LAST_GOOD;
    *layer = reading.layer;
    *problems = found;
    store_last_good(watch, &source, &reading);
    return true;
}

static void begin_file(struct rp_flag_watch *watch, struct rp_watched_file *file,
                       struct rp_settings *settings)
{
    const struct rp_remembered_file *known = &watch->memory->files[file - watch->files];
    file->has_values = known->first_place[0] && strcmp(known->first_place, file->places[0]) == 0;
    file->place = file->has_values ? known->place : -1;
    if (file->has_values)
        settings->layers[file->layer] = known->layer;
    file->status_result = -ENOENT;
    file->reads_left = READS_AFTER_CHANGE;
    follow_file(watch, file, false, &settings->layers[file->layer], &file->problems);
    if (file->place < 0)
        file->reads_left = 0;
}

void rp_flag_watch_begin(struct rp_flag_watch *watch, struct rp_settings *settings,
                         const struct rp_flag_memory *memory)
{
    struct rp_watched_file *file = &watch->files[RP_WATCHED_DEFAULTS];
    watch->memory = memory;
    watch->settings = settings;
    watch->due_ns = rp_monotonic_ns() + LOOK_NS;
    rp_sys_stat(RP_SYS_CURRENT_FOLDER, "/", &watch->root);
    file->layer = RP_LAYER_DEFAULTS;
    file->is_expected = settings->defaults[0] != '\0';
    if (file->is_expected)
        rp_format_text(file->places[0], PATH_MAX, settings->defaults);
    else
        rp_path_list_defaults(file->places, settings->service, &settings->claim.owner);
    begin_file(watch, file, settings);
}

void rp_flag_watch_add_spool(struct rp_flag_watch *watch, struct rp_settings *settings,
                             const struct rp_logger *logger)
{
    struct rp_watched_file *remote = &watch->files[RP_WATCHED_REMOTE];
    remote->layer = RP_LAYER_REMOTE;
    if (rp_spool_join(remote->places[0], settings->spool, RP_REMOTE_PLIST) != 0)
        remote->places[0][0] = '\0';
    watch->has_spool = true;
    for (size_t i = 0; i < RP_WATCHED_FILES; i++) {
        begin_file(watch, &watch->files[i], settings);
        rp_file_problems_log(&watch->files[i].problems, logger);
    }
}

/* Under another root the paths lead elsewhere, which must not lift a kill switch. */
static bool has_new_root(const struct rp_flag_watch *watch)
{
    struct rp_sys_status root;
    return rp_sys_stat(RP_SYS_CURRENT_FOLDER, "/", &root) == 0 &&
           !is_same_file(&root, &watch->root);
}

bool rp_flag_watch_look(struct rp_flag_watch *watch, int64_t now_ns,
                        struct rp_flag_layer layers[RP_LAYER_COUNT],
                        struct rp_file_problems problems[RP_WATCHED_FILES])
{
    if (now_ns < watch->due_ns)
        return false;
    watch->due_ns = now_ns + LOOK_NS;
    for (size_t i = 0; i < RP_WATCHED_FILES; i++)
        problems[i] = watch->files[i].problems;
    if (has_new_root(watch)) {
        problems[RP_WATCHED_DEFAULTS] = (struct rp_file_problems){0};
        keep_problem(&problems[RP_WATCHED_DEFAULTS], RP_LOG_WARNING, new_root_note);
        watch->files[RP_WATCHED_DEFAULTS].reads_left = READS_AFTER_CHANGE;
        return true;
    }
    bool has_read = false;
    for (size_t i = 0; i < RP_WATCHED_FILES; i++) {
        struct rp_watched_file *file = &watch->files[i];
        has_read |= follow_file(watch, file, true, &layers[file->layer], &problems[i]);
        if (file->is_doubted)
            watch->due_ns = now_ns + SECOND_LOOK_NS;
    }
    return has_read;
}

void rp_flag_watch_remember(const struct rp_flag_watch *watch,
                            const struct rp_flag_layer layers[RP_LAYER_COUNT],
                            struct rp_flag_memory *memory)
{
    for (size_t i = 0; i < RP_WATCHED_FILES; i++) {
        const struct rp_watched_file *file = &watch->files[i];
        struct rp_remembered_file *known = &memory->files[i];
        known->first_place[0] = '\0';
        known->place = file->place;
        if (!file->has_values || known->place < 0)
            continue;
        known->layer = layers[file->layer];
        rp_format_text(known->first_place, PATH_MAX, file->places[0]);
    }
}

void rp_flag_watch_forget_parent(struct rp_flag_watch *watch)
{
    for (size_t i = 0; i < RP_WATCHED_FILES; i++)
        watch->files[i].reads_left = RP_MAX(watch->files[i].reads_left, 1);
}
