/*
 * Runtimes unpack a library, load it and delete it, all before the observer's next tick, and only
 * root could open it after that. So a new file is handed over while dlopen runs its start-up code.
 * The calls that open and read are those which the loader has just made, so any filter allows them.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/linux/mounts.h"
#include "sdk/stub/stub.h"

#define NEW_NS (60 * RP_SECOND)
/* Offers wait in the same queue as hellos, and must leave those room. */
#define MAX_OFFERS 32
#define COUNTED_NS (10 * RP_SECOND)

static bool is_new(const char *path)
{
    static _Atomic uint64_t last;
    struct rp_sys_status status;
    if (rp_sys_stat(AT_FDCWD, path, &status) != 0 || !status.is_regular ||
        rp_epoch_ns() - status.changed_epoch_ns > NEW_NS)
        return false;
    uint64_t version = (uint64_t)status.changed_epoch_ns + status.inode;
    return atomic_exchange(&last, version) != version;
}

static bool may_offer_more(void)
{
    static _Atomic int64_t counted_since_ns;
    static _Atomic unsigned count;
    int64_t now_ns = rp_monotonic_ns();
    if (now_ns - counted_since_ns > COUNTED_NS) {
        counted_since_ns = now_ns;
        count = 0;
    }
    /* Under a lower limit, a message is sent in a way that other threads would notice. */
    struct rlimit files = {0};
    return count++ < MAX_OFFERS && rp_syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &files) == 0 &&
           files.rlim_cur / 2 >= RP_HELLO_BACKLOG;
}

static uint64_t mount_of(const char *folder)
{
    int fd = folder ? rp_sys_open(AT_FDCWD, folder, O_RDONLY) : -1;
    uint64_t mount = rp_mount_id(fd);
    rp_sys_close(fd);
    return mount;
}

/* A descriptor on its way keeps its mount busy too. Nobody can unmount that of memfds. */
static bool is_harmless(int fd, const char *spool)
{
    uint64_t mount = rp_mount_id(fd);
    struct rp_sys_status status;
    return (rp_sys_stat(fd, "", &status) == 0 && status.device == rp_stub->memfd_device) ||
           (mount != 0 && (mount == mount_of("/") || mount == mount_of(spool)));
}

int rp_stub_open_new_file(const char *path, const char *spool)
{
    int fd = is_new(path) && may_offer_more() ? rp_sys_open(AT_FDCWD, path, O_RDONLY) : -1;
    if (fd < 0 || is_harmless(fd, spool))
        return fd;
    rp_sys_close(fd);
    return -1;
}
