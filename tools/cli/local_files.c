#include "tools/cli/local_files.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sdk/settings/paths.h"

#define MAX_LINKS 40
#define OPEN_FOLDERS 8
#define REMOVE_ATTEMPTS 5

int rp_cli_locate(char path[PATH_MAX], const char *name, struct rp_error *error)
{
    static const char *const places[] = {".", "../libexec/rumprof", "../libexec/rumprof/lib"};
    char executable[PATH_MAX], candidate[PATH_MAX];
    if (!realpath("/proc/self/exe", executable) &&
        !realpath((const char *)getauxval(AT_EXECFN), executable))
        return rp_fail_errno(error, "cannot find rumprof's own executable");
    const char *folder = dirname(executable);
    for (size_t i = 0; i < RP_COUNT(places); i++) {
        char place[PATH_MAX];
        snprintf(candidate, sizeof candidate, "%s/%s", folder, places[i]);
        if (realpath(candidate, place) &&
            snprintf(path, PATH_MAX, "%s/%s", place, name) < PATH_MAX && access(path, R_OK) == 0)
            return 0;
    }
    return rp_fail(error, -ENOENT,
                   "cannot find %s in or near %s: run rumprof from its build folder, or install "
                   "it with `make install`",
                   name, folder);
}

int rp_cli_make_scratch(char path[PATH_MAX], const char *id, struct rp_error *error)
{
    const char *parent = rp_path_temporary_folder();
    errno = ENAMETOOLONG;
    if (snprintf(path, PATH_MAX, "%s/rumprof-%s", parent, id) < PATH_MAX && mkdir(path, 0700) == 0)
        return 0;
    path[0] = '\0';
    return rp_fail_errno(error, "cannot create a temporary folder in %s (TMPDIR chooses where)",
                         parent);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void rp_cli_remove_scratch(const char *path)
{
    /* A daemon that the command left behind may add a window meanwhile. */
    for (int i = 0; i < REMOVE_ATTEMPTS && access(path, F_OK) == 0; i++)
        nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

bool rp_cli_is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void rp_cli_folder_of(char folder[PATH_MAX], const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    snprintf(folder, PATH_MAX, "%s", dirname(copy));
}

bool rp_cli_follow_links(char path[PATH_MAX], bool (*stops_at)(const char *path))
{
    for (int count = 0; count < MAX_LINKS; count++) {
        char target[PATH_MAX] = "", folder[PATH_MAX];
        if ((stops_at && stops_at(path)) || readlink(path, target, sizeof target - 1) < 0)
            return true;
        rp_cli_folder_of(folder, path);
        bool absolute = target[0] == '/';
        if (snprintf(path, PATH_MAX, "%s%s%s", absolute ? "" : folder, absolute ? "" : "/",
                     target) >= PATH_MAX)
            break;
    }
    errno = ELOOP;
    return false;
}
