#include "sampler/linux/remote/host_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>

#include "base/linux/syscall.h"
#include "sampler/linux/kept_bytes.h"

/* Opens what an O_PATH descriptor stands for. The kernel checks the right to read only now. */
static int open_place(int place)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", place);
    return rp_sys_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

static int find_in_root(int root, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int place = (int)rp_syscall(SYS_openat2, root, path, &how, sizeof how);
    /* Before Linux 5.6, and in some sandboxes. A link may then lead out, to what that user sees. */
    return place == -ENOSYS || place == -EPERM ? rp_sys_open(root, path + 1, O_PATH) : place;
}

int rp_host_file_open(int folder, const struct rp_identity *identity, enum rp_path_base base,
                      const char *path, struct rp_sys_status *status)
{
    if ((base != RP_IN_OWN_ROOT && folder < 0) || (base != RP_IN_PROCESS && path[0] != '/'))
        return -1;
    /* Its own user may not follow the links of a process that has dropped root. */
    const char *link = base == RP_IN_PROCESS ? path : base == RP_IN_FOLDER ? "." : "root";
    int start = base == RP_IN_OWN_ROOT ? rp_sys_open(AT_FDCWD, "/", O_PATH)
                                       : rp_sys_open(folder, link, O_PATH);
    struct rp_identity before = rp_identity_current();
    int fd = -1;
    if (start >= 0 && (rp_identity_assume(identity) || identity->user == 0)) {
        int place = base == RP_IN_PROCESS ? start : find_in_root(start, path);
        /* The files of /proc pass for regular ones, but are empty. */
        if (place >= 0 && rp_sys_stat(place, "", status) == 0 && status->is_regular &&
            status->size > 0)
            fd = open_place(place);
        if (place != start)
            rp_sys_close(place);
        rp_identity_assume(&before);
    }
    rp_sys_close(start);
    return fd;
}

int rp_host_file_open_lasting_root(int folder)
{
    char path[2];
    bool is_top = folder >= 0 && rp_syscall(SYS_readlinkat, folder, "root", path, sizeof path) == 1;
    return is_top ? rp_sys_open(folder, "root", O_PATH) : -1;
}

int rp_host_file_open_again(const char *path, const struct rp_sys_status *status)
{
    struct rp_sys_status now;
    int place = path[0] == '/' ? rp_sys_open(AT_FDCWD, path, O_PATH) : -1;
    bool is_same = place >= 0 && rp_sys_stat(place, "", &now) == 0 && rp_file_is_same(&now, status);
    int fd = is_same ? open_place(place) : -1;
    rp_sys_close(place);
    return fd;
}
