#include "spool/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sys.h"
#include "spool/format/ledger.h"

#define PRIVATE_MODE 0700
/* Leaves room for a folder, a batch and a file within it. */
#define MAX_SPOOL_PATH (PATH_MAX - 3 * (NAME_MAX + 1))

static const char *const folders[] = {RP_OUTBOX_FOLDER, RP_ASIDE_FOLDER, RP_RUNS_FOLDER,
                                      RP_WINDOWS_FOLDER};

int rp_spool_join(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int check_private(const char *path, const struct stat *status, struct rp_error *error)
{
    if (status->st_mode & (S_IWGRP | S_IWOTH))
        return rp_fail(error, -EPERM,
                       "other users can write to the spool folder %s: give it mode 700, or choose "
                       "another spool",
                       path);
    return 0;
}

static int prepare_folder(const char *path, struct rp_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        int result = rp_file_make_folders(path, PRIVATE_MODE, error);
        if (result != 0)
            return result;
        if (stat(path, &status) != 0)
            return rp_fail_errno(error, "cannot use the spool folder %s", path);
    }
    if (!S_ISDIR(status.st_mode))
        return rp_fail(error, -ENOTDIR, "cannot use %s for the spool: it is not a folder", path);
    if (status.st_uid != geteuid())
        return rp_fail(error, -EPERM,
                       "the spool folder %s belongs to another user (uid %u): run as that user, "
                       "or choose another spool",
                       path, (unsigned)status.st_uid);
    return check_private(path, &status, error);
}

bool rp_spool_has(const char *spool, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return rp_spool_join(path, spool, name) == 0 && lstat(path, &status) == 0;
}

static bool has_every_folder(const char *spool)
{
    for (size_t i = 0; i < RP_COUNT(folders); i++)
        if (!rp_spool_has(spool, folders[i]))
            return false;
    return true;
}

struct names {
    bool has_ours, has_others;
};

static void sort_name(void *context, const char *name)
{
    struct names *names = context;
    int64_t time_ns;
    *(rp_name_time(name, &time_ns) ? &names->has_ours : &names->has_others) = true;
}

/* A name that a spool would overwrite, or a folder whose files it would move and delete. */
static const char *find_users_own(int spool)
{
    static const char *const files[] = {RP_LEDGER_FILE, "notes.json", "uploads.json",
                                        RP_LAUNCH_PLIST, RP_REMOTE_PLIST};
    static const char *const swept[] = {RP_WINDOWS_FOLDER, RP_OUTBOX_FOLDER, RP_ASIDE_FOLDER,
                                        RP_PENDING_FOLDER, RP_LATE_EVENTS_FOLDER};
    struct rp_sys_status status;
    struct rp_ledger ledger;
    /* A cleaner may have removed a spool's empty folders. */
    if ((rp_sys_stat(spool, RP_LEDGER_FILE, &status) == 0 && rp_ledger_peek(&ledger, spool) == 0) ||
        rp_sys_stat(spool, RP_CONSENT_FILE, &status) == 0)
        return NULL;
    const char *found = NULL;
    for (size_t i = 0; i < RP_COUNT(swept); i++) {
        struct names names = {0};
        int folder = rp_sys_open(spool, swept[i], O_RDONLY | O_DIRECTORY);
        rp_sys_list(folder, sort_name, &names);
        rp_sys_close(folder);
        if (names.has_ours)
            return NULL;
        found = names.has_others ? swept[i] : found;
    }
    for (size_t i = 0; i < RP_COUNT(files); i++)
        if (rp_sys_stat_link(spool, files[i], &status) == 0)
            return files[i];
    return found;
}

static int check_not_the_users(const char *spool, struct rp_error *error)
{
    if (has_every_folder(spool))
        return 0;
    int folder = rp_sys_reach_folder(RP_SYS_CURRENT_FOLDER, spool);
    const char *name = folder < 0 ? NULL : find_users_own(folder);
    rp_sys_close(folder);
    /* Another process may have made it a spool meanwhile. */
    if (!name || has_every_folder(spool))
        return 0;
    return rp_fail(error, -ENOTEMPTY,
                   "%s is not a spool, and making it one would destroy its '%s': choose a new or "
                   "empty folder",
                   spool, name);
}

int rp_spool_prepare(const char *spool, struct rp_error *error)
{
    if (strlen(spool) > MAX_SPOOL_PATH)
        return rp_fail(error, -ENAMETOOLONG, "the spool's path is longer than %d bytes",
                       MAX_SPOOL_PATH);
    int result = prepare_folder(spool, error);
    if (result == 0)
        result = check_not_the_users(spool, error);
    for (size_t i = 0; result == 0 && i < RP_COUNT(folders); i++) {
        char path[PATH_MAX];
        rp_spool_join(path, spool, folders[i]);
        result = prepare_folder(path, error);
        if (result == 0 && faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) != 0)
            result = rp_fail_errno(error, "cannot write to the spool folder %s", path);
    }
    return result;
}

int rp_spool_inspect(const char *spool, struct rp_error *error)
{
    char path[PATH_MAX];
    struct stat status;
    if (rp_spool_join(path, spool, RP_WINDOWS_FOLDER) != 0 || stat(path, &status) != 0 ||
        stat(spool, &status) != 0)
        return errno == EACCES
                   ? rp_fail(error, -EACCES, "cannot read the spool %s: run as its owner", spool)
                   : rp_fail(error, -ENOENT,
                             "%s is not a spool: it has no folder " RP_WINDOWS_FOLDER, spool);
    int result = check_private(spool, &status, error);
    for (size_t i = 0; result == 0 && i < RP_COUNT(folders); i++)
        if (rp_spool_join(path, spool, folders[i]) == 0 && stat(path, &status) == 0)
            result = check_private(path, &status, error);
    return result;
}
