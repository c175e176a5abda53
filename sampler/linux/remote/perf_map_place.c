/* Finds the perf map of a process outside, in its own /tmp and under the id that it knows. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "sampler/linux/mapped_file.h"
#include "sampler/linux/mounts.h"
#include "sampler/linux/remote/host_file.h"
#include "sampler/linux/remote/remote_state.h"

/*
 * With these two, its /tmp is still there for its last window. Unlike a file in there, they do not
 * keep it from unmounting that.
 */
static void keep_root(struct rp_remote *remote)
{
    int root = rp_host_file_open_lasting_root(remote->memory_folder);
    int mounts = root < 0 ? -1 : rp_sys_open(remote->memory_folder, "ns/mnt", O_RDONLY);
    if (mounts < 0) {
        rp_sys_close(root);
        return;
    }
    rp_remote_release_root(remote);
    remote->kept_root = root;
    remote->kept_mounts = mounts;
}

void rp_remote_release_root(struct rp_remote *remote)
{
    rp_sys_close(remote->kept_root);
    rp_sys_close(remote->kept_mounts);
    remote->kept_root = remote->kept_mounts = -1;
}

static int open_as_host(struct rp_remote *remote, const char *path, struct rp_sys_status *status)
{
    const struct rp_identity *host = &remote->identity;
    int fd = remote->end_ns != 0
                 ? -1
                 : rp_host_file_open(remote->memory_folder, host, RP_IN_HOST_ROOT, path, status);
    if (fd < 0)
        fd = rp_host_file_open(remote->kept_root, host, RP_IN_FOLDER, path, status);
    /* The id of a process in another namespace is someone else's here. */
    return fd >= 0 || remote->is_nested ? fd
                                        : rp_host_file_open(-1, host, RP_IN_OWN_ROOT, path, status);
}

int rp_remote_open_perf_map(struct rp_observer *observer, struct rp_perf_map_place *place)
{
    struct rp_remote *remote = rp_remote_of(observer);
    bool has_generated_code = observer->recorder->has_generated_code;
    if (has_generated_code && remote->end_ns == 0) {
        keep_root(remote);
        if (remote->identity.user == 0)
            rp_identity_of_process(remote->memory_folder, &remote->identity);
    }
    char path[32] = "", real_path[RP_MAPPED_PATH_SIZE];
    rp_perf_map_path(path, sizeof path, remote->host_process_id);
    place->user = remote->identity.user;
    place->birth_ns = remote->start.time_ns;
    snprintf(place->path, sizeof place->path, "%s", remote->is_nested ? "" : path);
    int fd = open_as_host(remote, path, &place->status);
    if (fd < 0)
        return fd;
    /* A link may lead to another process's map, which a host that has just dropped root cannot
     * read. */
    rp_real_path_of(fd, real_path);
    const char *name = strrchr(real_path, '/');
    if (!name || strcmp(name, strrchr(path, '/')) != 0) {
        rp_sys_close(fd);
        return -1;
    }
    int own = rp_host_file_open_again(path, &place->status);
    place->is_private = own < 0;
    if (place->is_private) {
        snprintf(place->path, sizeof place->path, "/proc/%d/root%s", remote->target.process_id,
                 path);
        place->may_hold =
            remote->kept_root >= 0 && rp_mount_id(remote->kept_root) == rp_mount_id(fd);
        return fd;
    }
    rp_sys_close(fd);
    snprintf(place->path, sizeof place->path, "%s", path);
    place->may_hold = rp_mount_is_busy(own) && rp_mount_is_local(own);
    return own;
}
