#include "spool/unsorted.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "spool/batch.h"
#include "spool/consent.h"
#include "spool/contents.h"

#define UNSORTED_FOLDER "unsorted"

const char *const rp_unsorted_folders[] = {RP_OUTBOX_FOLDER, RP_WINDOWS_FOLDER, RP_ASIDE_FOLDER};

/* The path up to the app's key. The temporary folder has spools' names behind a prefix. */
static void find_plain_spool(const char *spool, char plain[PATH_MAX])
{
    const char *name = strrchr(spool, '/');
    name = name ? name : spool;
    snprintf(plain, PATH_MAX, "%.*s", (int)(name + strcspn(name, RP_OWNER_SEPARATOR) - spool),
             spool);
}

bool rp_unsorted_find(const char *spool, char folder[PATH_MAX])
{
    char plain[PATH_MAX];
    struct rp_owner owner;
    find_plain_spool(spool, plain);
    if (strcmp(plain, spool) != 0 && !rp_owner_read(plain, &owner))
        memcpy(folder, plain, PATH_MAX);
    else if (rp_spool_join(folder, plain, UNSORTED_FOLDER) != 0)
        return false;
    /* In the temporary folder, anybody could have made it. */
    return access(folder, F_OK) == 0 && rp_spool_prepare(plain, NULL) == 0;
}

int rp_unsorted_move(const char *from, const char *name, const char *to, struct rp_error *error)
{
    char path[PATH_MAX], target[PATH_MAX];
    if (rp_spool_join(path, from, name) != 0 || (to && rp_spool_join(target, to, name) != 0))
        return rp_fail(error, -ENAMETOOLONG, "the path of %s is too long", from);
    bool is_batch = rp_name_ends_with(name, RP_BATCH_SUFFIX);
    int claim = rp_spool_claim(path, is_batch ? RP_CLAIM_FOLDER : RP_CLAIM_FILE, error);
    if (claim < 0)
        return claim;
    int result = 0;
    if (!to && is_batch)
        result = rp_batch_remove(path, error);
    else if ((to ? rename(path, target) : unlink(path)) != 0)
        result = rp_fail_errno(error, "cannot move %s", path);
    rp_spool_release(claim);
    return result;
}

static int move_folder(const char *spool, const char *unsorted, const char *name,
                       struct rp_error *error)
{
    char from[PATH_MAX], to[PATH_MAX];
    rp_names names = {0};
    rp_spool_join(from, spool, name);
    rp_spool_join(to, unsorted, name);
    int result = rp_file_make_folders(to, 0700, error);
    if (result == 0)
        result = rp_spool_list(from, &names, error);
    for (size_t i = 0; result == 0 && i < names.count; i++) {
        result = rp_unsorted_move(from, names.items[i], to, error);
        /* A running process has it, or it is no recording. */
        if (result == -EWOULDBLOCK || result == -ENOENT || result == -EBADMSG)
            result = 0;
    }
    if (result == 0 && names.count > 0 && rp_spool_join(from, to, ".") == 0)
        rp_file_sync_parent(from, NULL);
    rp_names_free(&names);
    return result;
}

/* Nobody knows whose they were, so each app keeps them until it has its own. */
static int copy_settings(const char *from, const char *to, enum rp_consent consent,
                         struct rp_error *error)
{
    char path[PATH_MAX], copy[PATH_MAX];
    struct rp_buffer flags = {0};
    struct rlimit limit;
    /* Writing past that limit would kill the host. */
    bool may_write = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= RP_MIB;
    rp_spool_join(path, from, RP_REMOTE_PLIST);
    rp_spool_join(copy, to, RP_REMOTE_PLIST);
    int result = 0;
    /* The file is only ever replaced, so a link serves as a copy. */
    if (link(path, copy) != 0 && errno != ENOENT && errno != EEXIST) {
        result = may_write ? rp_file_read(path, RP_MIB, &flags, error)
                           : rp_fail_errno(error, "cannot copy %s", path);
        if (result == 0)
            result = rp_file_replace(copy, flags.data, flags.size, 0600, error);
        rp_buffer_free(&flags);
    }
    if (result != 0 || consent == RP_CONSENT_UNASKED ||
        (may_write && rp_consent_store(to, consent) == 0))
        return result;
    /* An empty file means pending. */
    return rp_spool_mark(to, RP_CONSENT_FILE, error);
}

static int set_data_apart(const char *spool, struct rp_error *error)
{
    char unsorted[PATH_MAX], path[PATH_MAX];
    struct rp_contents held;
    int result = rp_contents_measure(spool, &held, error);
    enum rp_consent consent = rp_consent_load(spool);
    if (result != 0 || (consent == RP_CONSENT_UNASKED && rp_contents_bytes(&held) == 0))
        return result;
    rp_spool_join(unsorted, spool, UNSORTED_FOLDER);
    rp_spool_join(path, spool, RP_LAUNCH_PLIST);
    unlink(path);
    result = rp_file_make_folders(unsorted, 0700, error);
    if (result == 0)
        result = copy_settings(spool, unsorted, consent, error);
    for (size_t i = 0; result == 0 && i < RP_UNSORTED_FOLDERS; i++)
        result = move_folder(spool, unsorted, rp_unsorted_folders[i], error);
    return result;
}

int rp_unsorted_inherit(const char *spool, bool takes_consent, struct rp_error *error)
{
    char plain[PATH_MAX], unsorted[PATH_MAX];
    find_plain_spool(spool, plain);
    bool is_plain = strcmp(plain, spool) == 0;
    int result = is_plain ? set_data_apart(spool, error) : 0;
    if (!is_plain && rp_unsorted_find(spool, unsorted)) {
        enum rp_consent consent = rp_consent_load(unsorted);
        bool is_refusal = takes_consent && consent != RP_CONSENT_GRANTED;
        result = copy_settings(unsorted, spool, is_refusal ? consent : RP_CONSENT_UNASKED, error);
    }
    return result != 0 ? result : rp_spool_mark(spool, RP_INHERITS_FILE, error);
}
