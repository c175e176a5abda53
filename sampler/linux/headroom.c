#include "sampler/linux/headroom.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/linux/syscall.h"
#include "base/macros.h"
#include "base/sys.h"
#include "sampler/linux/procfs.h"

#define SHARE_OF_REST 2
#define SHARE_OF_LIMIT 64 /* where it cannot be told how much is in use */
#define STATUS_SIZE 2048
#define UNKNOWN UINT64_MAX

static uint64_t size_in(const char *status, const char *key)
{
    const char *at = strstr(status, key);
    if (!at)
        return UNKNOWN;
    at += strlen(key);
    at += strspn(at, " \t");
    return rp_procfs_number(&at, 10) * RP_KIB;
}

static uint64_t limit_of(int resource)
{
    struct rlimit limit = {0};
    rp_syscall(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

static bool is_fair_share(size_t size, uint64_t used, uint64_t limit)
{
    return used == UNKNOWN ? size <= limit / SHARE_OF_LIMIT
                           : used < limit && size <= (limit - used) / SHARE_OF_REST;
}

/* Only locked memory refuses this advice. */
static bool are_new_pages_locked(void)
{
    void *page = rp_sys_map(1);
    bool is_locked = !page || rp_syscall(SYS_madvise, page, 1, MADV_DONTNEED) == -EINVAL;
    rp_sys_unmap(page, 1);
    return is_locked;
}

static void read_status(char status[STATUS_SIZE])
{
    int file = rp_sys_open(AT_FDCWD, "/proc/thread-self/status", O_RDONLY);
    if (file >= 0)
        rp_sys_read_at(file, status, STATUS_SIZE - 1, 0);
    rp_sys_close(file);
}

size_t rp_headroom_of_addresses(void)
{
    uint64_t limit = limit_of(RLIMIT_AS);
    if (limit == RLIM_INFINITY)
        return SIZE_MAX;
    char status[STATUS_SIZE] = "";
    read_status(status);
    uint64_t mapped = size_in(status, "\nVmSize:");
    return mapped == UNKNOWN ? limit : limit - RP_MIN(mapped, limit);
}

bool rp_headroom_allows(size_t size)
{
    char status[STATUS_SIZE] = "";
    read_status(status);
    uint64_t mapped = size_in(status, "\nVmSize:"), lockable = limit_of(RLIMIT_MEMLOCK);
    if (!is_fair_share(size + RP_HOSTS_RESERVE, mapped, limit_of(RLIMIT_AS)))
        return false;
    if (mapped != UNKNOWN && mapped <= lockable)
        return is_fair_share(size, mapped, lockable);
    /* Only a privileged host gets past its limit. */
    uint64_t locked = size_in(status, "\nVmLck:");
    return (locked != UNKNOWN && locked > lockable) || !are_new_pages_locked() ||
           is_fair_share(size, locked, lockable);
}
