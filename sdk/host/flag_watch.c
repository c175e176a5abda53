#include "sdk/host/flag_watch.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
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

/* A file in force that can no longer be reached, as after a change of user, has not gone. */
static int find_place(const struct rp_watched_file *file)
{
    for (int place = 0; place < RP_DEFAULTS_PLACES && file->places[place][0]; place++) {
        struct rp_sys_status link;
        int result = rp_sys_stat_link(RP_SYS_CURRENT_FOLDER, file->places[place], &link);
        if (result == 0 || file->is_expected ||
            (place == file->place && result != -ENOENT && result != -ENOTDIR))
            return place;
    }
    return -1;
}

struct reading {
    struct rp_flag_layer layer;
    struct rp_file_problems problems;
    bool is_sound, is_gone;
    bool may_pass; /* the fault is not in the file, so its status will not show its end */
};

static void read_file(const struct rp_flag_watch *watch, const struct rp_watched_file *file,
                      int place, const struct rp_flag_layer *before, struct reading *reading)
{
    *reading = (struct reading){.is_gone = true};
    if (place < 0)
        return;
    struct rp_logger logger = {keep_problem, &reading->problems};
    struct rp_error error;
    int result = rp_settings_read_file(watch->settings, file->layer, file->places[place],
                                       &reading->layer, &logger, &error);
    reading->is_sound = result == 0;
    reading->may_pass = result != 0 && result != -EBADMSG && result != -EFBIG &&
                        result != -EINVAL && result != -ENOENT;
    /* A link to nothing is a file that is being replaced, not one that was deleted. */
    reading->is_gone = result == -ENOENT && file->is_expected &&
                       rp_sys_stat_link(RP_SYS_CURRENT_FOLDER, file->places[place],
                                        &(struct rp_sys_status){0}) != 0;
    if (reading->is_sound) {
        rp_flag_keep_last_good(&reading->layer, before);
        return;
    }
    bool keeps_values = file->has_values && !reading->is_gone;
    if (keeps_values)
        reading->layer = *before;
    rp_log(&logger, RP_LOG_WARNING, "%s; %s", error.message,
           keeps_values ? "its last good values stay in force"
                        : rp_settings_without_file(file->layer));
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
    int place = find_place(file);
    if (!check_status(file, place))
        return false;
    struct reading reading;
    read_file(watch, file, place, layer, &reading);
    bool has_lost_file = file->place >= 0 && (place < 0 || place > file->place);
    bool has_new_fault =
        !reading.is_sound && memcmp(&reading.problems, problems, sizeof *problems) != 0;
    file->is_doubted = may_doubt && !file->is_doubted && (has_lost_file || has_new_fault);
    if (file->is_doubted)
        return false;
    file->reads_left -= !reading.may_pass;
    file->place = place;
    file->has_values = reading.is_sound || (file->has_values && !reading.is_gone);
    *layer = reading.layer;
    *problems = reading.problems;
    return true;
}

static void begin_file(struct rp_flag_watch *watch, struct rp_watched_file *file,
                       struct rp_settings *settings, const struct rp_logger *logger)
{
    const struct rp_remembered_file *known = &watch->memory->files[file - watch->files];
    file->has_values = known->first_place[0] && strcmp(known->first_place, file->places[0]) == 0;
    file->place = file->has_values ? known->place : -1;
    if (file->has_values)
        settings->layers[file->layer] = known->layer;
    file->status_result = -ENOENT;
    file->reads_left = file->has_values ? READS_AFTER_CHANGE : 0;
    follow_file(watch, file, false, &settings->layers[file->layer], &file->problems);
    rp_file_problems_log(&file->problems, logger);
}

void rp_flag_watch_begin(struct rp_flag_watch *watch, struct rp_settings *settings,
                         const struct rp_flag_memory *memory, const struct rp_logger *logger)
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
        rp_path_list_defaults(file->places, settings->service);
    begin_file(watch, file, settings, logger);
}

void rp_flag_watch_add_remote(struct rp_flag_watch *watch, struct rp_settings *settings,
                              const struct rp_logger *logger)
{
    struct rp_watched_file *file = &watch->files[RP_WATCHED_REMOTE];
    file->layer = RP_LAYER_REMOTE;
    if (rp_spool_join(file->places[0], settings->spool, RP_REMOTE_PLIST) != 0)
        file->places[0][0] = '\0';
    begin_file(watch, file, settings, logger);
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
