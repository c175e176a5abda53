/* The stub's memory: what it shares with the observer, and what a child must find zeroed. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/os.h"
#include "sampler/unwind/stack_view.h"
#include "sdk/stub/stub.h"

#define LARGEST_PAGE (64 * RP_KIB)
#define LARGEST_EVENT (RP_MAX_STACK_BYTES + 16 * RP_KIB)
#define THREADS_FOR_LAST_QUEUE 16
#define HEARD_WITHIN_NS (1500 * RP_MS)
#define SHARE_OF_LIMIT 64
#define SMALL_PARTS_SIZE 256

static unsigned queues_in_file;

/* One mapping serves the small parts of the shared files and then the stub's own, so that a child
 * touches a single page. */
void *rp_os_map_per_process(size_t size)
{
    static char *pages;
    static size_t used;
    if (pages) {
        used += (size + 15) & ~(size_t)15;
        return used <= SMALL_PARTS_SIZE ? pages + SMALL_PARTS_SIZE - used : NULL;
    }
    size += SMALL_PARTS_SIZE;
    char *mapped = rp_sys_map_inherited(size);
    if (mapped && rp_syscall(SYS_madvise, mapped, size, MADV_WIPEONFORK) == 0)
        pages = mapped;
    else
        rp_sys_unmap(mapped, size);
    return pages ? pages + SMALL_PARTS_SIZE : NULL;
}

static bool open_queue(struct rp_stub_page *page, unsigned number, char *bytes)
{
    page->counters[number].head = RP_QUEUE_OPEN;
    page->queue_count = number + 1;
    return rp_queue_add(
        (struct rp_queue){&page->counters[number], bytes, rp_stub_half_size(number)});
}

int rp_stub_page_open(struct rp_stub_page **page)
{
    /* A file past the limit would raise SIGXFSZ. */
    struct rlimit limit = {0};
    rp_syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    queues_in_file = RP_MAX_QUEUES;
    while (queues_in_file > 0 && rp_stub_queue_offset(queues_in_file) > limit.rlim_cur)
        queues_in_file--;
    if (queues_in_file == 0)
        return -1;
    int fd = (int)rp_syscall(SYS_memfd_create, "rumprof", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    size_t size = rp_stub_queue_offset(1);
    long pages = -1;
    if (fd >= 0 && rp_syscall(SYS_ftruncate, fd, rp_stub_queue_offset(queues_in_file)) == 0 &&
        rp_syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        pages = rp_syscall(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    *page = pages < 0 ? NULL : (void *)pages;
    if (*page && rp_syscall(SYS_madvise, pages, size, MADV_DONTFORK) == 0 &&
        open_queue(*page, 0, (char *)pages + rp_stub_queue_offset(0)))
        return fd;
    rp_stub_page_discard(*page);
    rp_sys_close(fd);
    return -1;
}

void rp_stub_page_discard(struct rp_stub_page *page)
{
    rp_queue_forget_parent();
    rp_sys_unmap(page, rp_stub_queue_offset(1));
}

bool rp_stub_is_unheard(const struct rp_stub_page *page, int64_t duration_ns)
{
    /* The first few prove nothing: their time may be stale, or be about to be written. */
    return page->unheard_signals > 30 &&
           rp_monotonic_ns() - rp_stub->unheard_since_ns > duration_ns;
}

static bool is_small_share(int resource, size_t size)
{
    struct rlimit limit = {0};
    rp_syscall(SYS_prlimit64, 0, resource, NULL, &limit);
    return size <= limit.rlim_cur / SHARE_OF_LIMIT;
}

/* Under `ulimit -v` or mlockall, what the stub maps is taken from the host. */
static bool can_spare(const char *shared, size_t size)
{
    /* Only locked memory refuses this advice, and shared memory loses nothing by it. */
    return is_small_share(RLIMIT_AS, size) &&
           (rp_syscall(SYS_madvise, shared, LARGEST_PAGE, MADV_DONTNEED) != -EINVAL ||
            is_small_share(RLIMIT_MEMLOCK, size));
}

static void grow(struct rp_stub_page *page, const struct rp_queue *queue)
{
    unsigned next = (unsigned)(queue->counters - page->counters) + 1;
    if (next >= queues_in_file || rp_stub_is_unheard(page, HEARD_WITHIN_NS) ||
        (next == RP_MAX_QUEUES - 1 && rp_stub->used < THREADS_FOR_LAST_QUEUE))
        return;
    const char *last = queue->bytes + 2 * queue->half_size - LARGEST_PAGE;
    size_t size = LARGEST_PAGE + 2 * rp_stub_half_size(next);
    if (!can_spare(last, size))
        return;
    /* From a size of 0, this maps the file anew at that place, with no need of its descriptor. */
    long pages = rp_syscall(SYS_mremap, last, 0, size, MREMAP_MAYMOVE);
    if (pages >= 0)
        open_queue(page, next, (char *)pages + LARGEST_PAGE);
}

bool rp_stub_make_room(struct rp_stub_page *page)
{
    const struct rp_queue *queue = rp_queue_current();
    uint64_t head = queue->counters->head;
    if (!(head & RP_QUEUE_OPEN))
        return false;
    if ((head & RP_QUEUE_USED) + LARGEST_EVENT > queue->half_size &&
        !atomic_exchange(&rp_stub->is_growing, true)) {
        if (queue == rp_queue_current())
            grow(page, queue);
        rp_stub->is_growing = false;
    }
    return true;
}
