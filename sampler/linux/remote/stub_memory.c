/* The observer's side of the memory that a stub shares. */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include "base/sys.h"
#include "sampler/linux/remote/remote_state.h"

/* A file that can shrink, or whose huge pages can run out, could kill us with SIGBUS. */
static size_t safe_size(int file)
{
    struct statfs system;
    struct rp_sys_status status;
    /* The seals come first: asking anything else of a file on a user's FUSE could hang. */
    int seals = fcntl(file, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(file, &system) != 0 ||
        system.f_type != TMPFS_MAGIC || rp_sys_stat(file, "", &status) != 0)
        return 0;
    return status.size;
}

/*
 * A lock belongs to an open file, which the host's mapping keeps open until exec or exit. So this
 * locks the host's, and opens the memory anew for us.
 */
static int lock_and_reopen(int file)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    if (fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) != 0)
        return -1;
    return rp_sys_open(AT_FDCWD, path, O_RDWR | O_NONBLOCK);
}

bool rp_stub_memory_map(struct rp_remote *remote, int file)
{
    size_t size = safe_size(file);
    unsigned count = 0;
    while (count < RP_MAX_QUEUES && rp_stub_queue_offset(count + 1) <= size)
        count++;
    int own = count > 0 ? lock_and_reopen(file) : -1;
    size = rp_stub_queue_offset(count);
    char *pages =
        own < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, own, 0);
    if (pages == MAP_FAILED) {
        rp_sys_close(own);
        return false;
    }
    remote->page = (void *)pages;
    remote->page_file = own;
    remote->page_size = size;
    remote->queue_count = count;
    for (unsigned i = 0; i < count; i++)
        remote->readers[i] = (struct rp_queue_reader){.queue = {&remote->page->counters[i],
                                                                pages + rp_stub_queue_offset(i),
                                                                rp_stub_half_size(i)},
                                                      .is_shared = true};
    return true;
}

void rp_stub_memory_unmap(struct rp_remote *remote)
{
    if (!remote->page)
        return;
    remote->page->period_ns = RP_STUB_PERIOD_NEVER;
    munmap(remote->page, remote->page_size);
    rp_sys_close(remote->page_file);
    remote->page = NULL;
}

bool rp_stub_memory_is_in_use(const struct rp_remote *remote)
{
    return rp_sys_is_pinned(remote->page_file);
}

enum rp_stub_state rp_stub_memory_state(const struct rp_remote *remote)
{
    uint32_t state = remote->page ? remote->page->state : remote->hello_state;
    return state < RP_STUB_STATE_COUNT ? state : RP_STUB_NO_MEMORY;
}

unsigned rp_stub_memory_queue_count(const struct rp_remote *remote)
{
    uint32_t count = remote->page ? remote->page->queue_count : 0;
    return RP_MIN(count, remote->queue_count);
}

void rp_stub_memory_rest(struct rp_remote *remote)
{
    if (!remote->page)
        return;
    remote->page->period_ns = RP_STUB_PERIOD_OFF;
    for (unsigned i = rp_stub_memory_queue_count(remote); i-- > 0;)
        rp_queue_close(&remote->readers[i]);
    remote->is_resting = remote->has_rested = true;
}

void rp_stub_memory_resume(struct rp_remote *remote, int64_t period_ns)
{
    if (!remote->page)
        return;
    if (remote->is_resting) {
        for (unsigned i = rp_stub_memory_queue_count(remote); i-- > 0;)
            rp_queue_open(&remote->readers[i]);
        remote->page->wants_modules = true;
        remote->is_resting = false;
    }
    /* A write takes the page from the host's cache. */
    if (remote->page->period_ns != period_ns)
        remote->page->period_ns = period_ns;
}

bool rp_stub_memory_request(struct rp_remote *remote, enum rp_stub_request request, int host_id)
{
    for (size_t i = 0; remote->page && i < RP_STUB_REQUESTS; i++) {
        uint64_t free_slot = 0;
        if (atomic_compare_exchange_strong(&remote->page->requests[i], &free_slot,
                                           (uint64_t)request << 32 | (uint32_t)host_id)) {
            remote->page->has_requests = true;
            return true;
        }
    }
    return false;
}
