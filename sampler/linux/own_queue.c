#include "sampler/linux/own_queue.h"

#include "base/clock.h"
#include "base/sys.h"
#include "sampler/linux/headroom.h"
#include "sampler/unwind/stack_view.h"

/* Room for the largest sample, in whole pages of any size. */
#define FIRST_HALF (RP_MAX_STACK_BYTES + 64 * RP_KIB)
/* Where addresses are scarce, the samples of deep stacks are dropped instead, and counted. */
#define SCARCE_ADDRESSES (4 * RP_MIB)
#define SCARCE_HALF (64 * RP_KIB)
/* A burst can come from more threads than this faster than the queue could grow for it. */
#define FEW_THREADS 2
#define RETRY_NS RP_SECOND

static const size_t half_sizes[RP_MAX_QUEUES] = {FIRST_HALF, RP_MIB, 4 * RP_MIB};

static struct rp_queue_reader readers[RP_MAX_QUEUES];
static unsigned count;
static bool was_crowded;
static int64_t retry_ns;

static size_t mapped_size(size_t half_size)
{
    return 2 * half_size + sizeof(struct rp_queue_counters);
}

static bool add(size_t half_size)
{
    char *bytes = rp_sys_map(mapped_size(half_size));
    if (!bytes)
        return false;
    struct rp_queue queue = {(void *)(bytes + 2 * half_size), bytes, half_size};
    queue.counters->head = RP_QUEUE_OPEN;
    if (!rp_queue_add(queue)) {
        rp_sys_unmap(bytes, mapped_size(half_size));
        return false;
    }
    readers[count++] = (struct rp_queue_reader){.queue = queue};
    was_crowded = false;
    return true;
}

bool rp_own_queue_open(void)
{
    /* A forked child has none of its parent's. */
    if (!rp_queue_current()) {
        count = 0;
        retry_ns = 0;
        return add(rp_headroom_of_addresses() < SCARCE_ADDRESSES ? SCARCE_HALF : FIRST_HALF);
    }
    for (unsigned i = 0; i < count; i++)
        rp_queue_open(&readers[i]);
    return true;
}

void rp_own_queue_close(void)
{
    for (unsigned i = 0; i < count; i++)
        rp_queue_close(&readers[i]);
}

/* The newest is cut first and visited last, so that no event overtakes one of its own thread. */
void rp_own_queue_cut(void)
{
    for (unsigned i = count; i-- > 0;)
        rp_queue_cut(&readers[i]);
    const struct rp_queue_reader *newest = &readers[count - 1];
    was_crowded |= newest->is_cut && newest->used > newest->queue.half_size / 8;
}

bool rp_own_queue_visit(rp_event_visitor *visit, void *context)
{
    for (unsigned i = 0; i < count; i++)
        if (!rp_queue_visit(&readers[i], visit, context))
            return false;
    return true;
}

uint32_t rp_own_queue_take_drops(void)
{
    uint32_t drops = 0;
    for (unsigned i = 0; i < count; i++)
        drops += rp_queue_take_drops(&readers[i]);
    was_crowded |= drops > 0;
    return drops;
}

void rp_own_queue_trim(void)
{
    for (unsigned i = 0; i < count; i++)
        rp_queue_trim(&readers[i]);
}

void rp_own_queue_grow(size_t thread_count, int64_t now_ns)
{
    size_t half_size = readers[count - 1].queue.half_size;
    if (half_size == half_sizes[RP_MAX_QUEUES - 1] || count == RP_MAX_QUEUES || now_ns < retry_ns ||
        (!was_crowded && thread_count <= FEW_THREADS))
        return;
    /* Addresses cost nothing where they are not scarce, so it takes the most that it may. */
    for (unsigned i = RP_MAX_QUEUES; i-- > 0 && half_sizes[i] > half_size;)
        if (rp_headroom_allows(mapped_size(half_sizes[i])) && add(half_sizes[i]))
            return;
    retry_ns = now_ns + RETRY_NS;
}
