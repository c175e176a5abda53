#include "service/adoption.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "base/file.h"
#include "base/random.h"
#include "base/sys.h"
#include "proto/profile.h"
#include "spool/format/entry.h"
#include "spool/format/window.h"
#include "spool/quota.h"
#include "transport/sha256.h"

/* What a recording says of the app that made it. Each part may be empty. */
struct maker {
    char application_id[RP_UUID_SIZE], program[PATH_MAX], service[NAME_MAX + 1];
};

struct pass {
    const char *spool, *unsorted;
    const struct rp_logger *logger;
    struct rp_owner owner;
    const char *application_id;
    const _Atomic int64_t *deadline_ns;
    int64_t age_limit_ns;
    bool had_apps; /* and not only commands that rumprof started */
    bool keeps, has_moved, is_whole;
};

static void note_module(struct maker *maker, const char *path)
{
    const char *name = path[0] == '/' ? strrchr(path, '/') : NULL;
    if (!maker->program[0] && name && !rp_name_ends_with(name, ".so") && !strstr(name, ".so."))
        snprintf(maker->program, sizeof maker->program, "%s", path);
}

static void note_tag(struct maker *maker, const char *tag)
{
    static const char key[] = "service:";
    if (tag && strncmp(tag, key, strlen(key)) == 0)
        snprintf(maker->service, sizeof maker->service, "%s", tag + strlen(key));
}

static int read_window(const char *path, struct maker *maker)
{
    struct rp_window window;
    int result = rp_window_read(path, &window, NULL);
    if (result == 0)
        snprintf(maker->application_id, RP_UUID_SIZE, "%s", window.session.application_id);
    for (size_t i = 0; i < window.modules.count; i++)
        note_module(maker, window.modules.items[i].path);
    for (size_t i = 0; i < window.tags.count; i++)
        note_tag(maker, window.tags.items[i]);
    rp_window_free(&window);
    return result;
}

/* Its windows all have the same ids and tags. */
static int read_batch(const char *path, struct maker *maker)
{
    char member[PATH_MAX];
    rp_names names = {0};
    int result = rp_spool_list(path, &names, NULL);
    for (size_t i = 0; i < names.count && !maker->program[0]; i++)
        if (rp_spool_join(member, path, names.items[i]) == 0)
            read_window(member, maker);
    rp_names_free(&names);
    return result;
}

static int read_entry(const char *path, struct maker *maker)
{
    struct rp_buffer file = {0};
    struct rp_entry entry;
    struct rp_profile profile = {0};
    json_t *event = NULL;
    json_error_t problem;
    int result = rp_entry_read(path, rp_sha256, &file, &entry, NULL);
    if (result == 0)
        result = rp_json_parse(entry.event.data, entry.event.size, &event, &problem);
    if (result == 0 &&
        rp_profile_parse(&profile, entry.pprof.data, entry.pprof.size, NULL) == -ENOMEM)
        result = -ENOMEM;
    const char *id = json_string_value(json_object_get(event, "application_id"));
    snprintf(maker->application_id, RP_UUID_SIZE, "%s", id ? id : "");
    const json_t *tags = json_object_get(event, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++)
        note_tag(maker, json_string_value(json_array_get(tags, i)));
    for (size_t i = 0; i < profile.mappings.count; i++)
        note_module(maker, rp_profile_string(&profile, profile.mappings.items[i].filename));
    rp_profile_free(&profile);
    json_decref(event);
    rp_buffer_free(&file);
    return result;
}

static bool is_ours(const struct pass *pass, const struct maker *maker)
{
    const struct rp_owner *owner = &pass->owner;
    if (pass->application_id[0] && maker->application_id[0])
        return strcmp(pass->application_id, maker->application_id) == 0;
    if (maker->program[0] && rp_owner_hash_program(maker->program) == owner->executable)
        return true;
    if (owner->application_id[0])
        return false;
    /* A program that is gone was most likely this service's, before an upgrade moved it. */
    if (maker->application_id[0])
        return owner->is_shared && access(maker->program, F_OK) != 0;
    /* A command's children have its service's name, but only its namesakes have that as theirs. */
    const char *slash = strrchr(maker->program, '/');
    return owner->is_shared || (!pass->had_apps && slash && strcmp(slash + 1, maker->service) != 0);
}

/* Returns whether it is another app's, or no recording at all. */
static bool sort_file(struct pass *pass, const char *from, const char *name, const char *to)
{
    char path[PATH_MAX];
    struct maker maker = {0};
    struct rp_error error;
    if (rp_spool_join(path, from, name) != 0)
        return false;
    bool is_batch = rp_name_ends_with(name, RP_BATCH_SUFFIX);
    if (!is_batch && rp_spool_check_regular(path, NULL) != 0)
        return false;
    int result = is_batch                        ? read_batch(path, &maker)
                 : strstr(name, RP_ENTRY_SUFFIX) ? read_entry(path, &maker)
                                                 : read_window(path, &maker);
    pass->is_whole &= result != -ENOMEM && result != -EMFILE && result != -ENFILE;
    if (result != 0 || !is_ours(pass, &maker))
        return result == 0 || result == -EBADMSG;
    result = rp_unsorted_move(from, name, pass->keeps ? to : NULL, &error);
    pass->has_moved |= result == 0;
    pass->is_whole &= result != -EWOULDBLOCK;
    if (result != 0 && result != -EWOULDBLOCK && result != -ENOENT)
        rp_log(pass->logger, RP_LOG_WARNING, "%s", error.message);
    /* A denial has purged the spool since this pass began. */
    if (result == 0 && pass->keeps && !rp_spool_has(pass->spool, RP_INHERITS_FILE)) {
        pass->keeps = false;
        rp_unsorted_move(to, name, NULL, NULL);
    }
    return false;
}

/* No quota reaches these files, and their app may be gone. It would drop them at this age too. */
static void expire(const struct pass *pass, const char *from, const char *name)
{
    char path[PATH_MAX];
    struct rp_sys_status status;
    if (rp_spool_join(path, from, name) == 0 &&
        rp_sys_stat_link(RP_SYS_CURRENT_FOLDER, path, &status) == 0 &&
        status.modified_epoch_ns < rp_epoch_ns() - pass->age_limit_ns)
        rp_unsorted_move(from, name, NULL, NULL);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_folder(struct pass *pass, const char *name, rp_names *others)
{
    char from[PATH_MAX], to[PATH_MAX];
    rp_names names = {0}, known = *others;
    *others = (rp_names){0};
    if (rp_spool_join(from, pass->unsorted, name) == 0 && rp_spool_join(to, pass->spool, name) == 0)
        pass->is_whole &= rp_spool_list(from, &names, NULL) == 0;
    for (size_t i = 0; i < names.count; i++) {
        const char *file = names.items[i];
        /* The app's exit must not wait for a backlog to be read. */
        if (rp_monotonic_ns() >= atomic_load(pass->deadline_ns)) {
            pass->is_whole = false;
            break;
        }
        bool is_known =
            known.count > 0 && bsearch(&file, known.items, known.count, sizeof file, compare_names);
        if (is_known || (!rp_name_ends_with(file, RP_FILE_TEMPORARY_SUFFIX) &&
                         sort_file(pass, from, file, to))) {
            rp_names_add(others, file);
            expire(pass, from, file);
        }
    }
    rp_names_free(&known);
    rp_names_free(&names);
}

/* Never less than the default, since one app's wish must not cost another its data. */
static int64_t find_age_limit_ns(const char *unsorted)
{
    struct rp_ledger ledger;
    int folder = rp_sys_reach_folder(RP_SYS_CURRENT_FOLDER, unsorted);
    bool is_read = folder >= 0 && rp_ledger_peek(&ledger, folder) == 0;
    rp_sys_close(folder);
    return RP_MAX(is_read ? rp_quota_age_limit_ns(&ledger.page) : 0, RP_QUOTA_DEFAULT_AGE_NS);
}

/* Changes with the owner's program, and when an app that is still on 0.1.0 adds a file. */
static uint64_t describe_state(const struct pass *pass)
{
    uint64_t state = pass->owner.executable;
    for (size_t i = 0; i < RP_UNSORTED_FOLDERS; i++) {
        char path[PATH_MAX];
        struct rp_sys_status status = {0};
        if (rp_spool_join(path, pass->unsorted, rp_unsorted_folders[i]) == 0)
            rp_sys_stat(RP_SYS_CURRENT_FOLDER, path, &status);
        state = rp_mix64(state + (uint64_t)status.modified_epoch_ns);
    }
    return state;
}

bool rp_adoption_run(struct rp_adoption *adoption, const struct rp_service_options *options,
                     const _Atomic int64_t *deadline_ns)
{
    char unsorted[PATH_MAX];
    const char *spool = options->spool;
    struct pass pass = {.spool = spool,
                        .unsorted = unsorted,
                        .logger = &options->logger,
                        .deadline_ns = deadline_ns,
                        .is_whole = true};
    if (!rp_owner_read(spool, &pass.owner) || !rp_unsorted_find(spool, unsorted))
        return false;
    uint64_t state = describe_state(&pass);
    if (state == adoption->seen)
        return false;
    if (pass.owner.executable != adoption->executable)
        rp_adoption_free(adoption);
    adoption->executable = pass.owner.executable;
    pass.age_limit_ns = find_age_limit_ns(unsorted);
    pass.application_id =
        pass.owner.application_id[0] ? pass.owner.application_id : options->application_id;
    pass.had_apps = rp_spool_has(unsorted, RP_CONSENT_FILE);
    pass.keeps = rp_spool_has(spool, RP_INHERITS_FILE);
    for (size_t i = 0; i < RP_UNSORTED_FOLDERS; i++)
        sort_folder(&pass, rp_unsorted_folders[i], &adoption->others[i]);
    adoption->seen = pass.is_whole ? state : 0;
    return pass.has_moved;
}

void rp_adoption_free(struct rp_adoption *adoption)
{
    for (size_t i = 0; i < RP_UNSORTED_FOLDERS; i++)
        rp_names_free(&adoption->others[i]);
    *adoption = (struct rp_adoption){0};
}
