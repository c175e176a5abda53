/* Runs in the signal handler: no lock, no allocation, no system call on the producers' side. */
#include "sampler/linux/queue.h"

#include <stdatomic.h>

#include "sampler/os.h"

struct queues {
    _Atomic unsigned count;
    struct rp_queue items[RP_MAX_QUEUES];
};

/* Zero in a child, where the parent's queues are not mapped. */
static struct queues *_Atomic queues;

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

bool rp_queue_add(struct rp_queue queue)
{
    if (!queues)
        queues = rp_os_map_per_process(sizeof *queues);
    if (!queues || queues->count == RP_MAX_QUEUES)
        return false;
    queues->items[queues->count] = queue;
    queues->count++;
    return true;
}

const struct rp_queue *rp_queue_current(void)
{
    unsigned count = queues ? queues->count : 0;
    return count > 0 ? &queues->items[count - 1] : NULL;
}

void rp_queue_forget_parent(void)
{
    if (queues)
        queues->count = 0;
}

void *rp_queue_reserve(size_t size)
{
    const struct rp_queue *queue = rp_queue_current();
    uint64_t head = queue ? queue->counters->head : 0;
    size = padded(size);
    do {
        if (!(head & RP_QUEUE_OPEN))
            return NULL;
        if ((head & RP_QUEUE_USED) + size > queue->half_size) {
            queue->counters->drops++;
            return NULL;
        }
    } while (!atomic_compare_exchange_weak(&queue->counters->head, &head, head + size));
    char *half = queue->bytes + (head & RP_QUEUE_SECOND_HALF ? queue->half_size : 0);
    struct rp_event *event = (void *)(half + (head & RP_QUEUE_USED));
    event->size = (uint32_t)size;
    return event;
}

void rp_queue_commit(struct rp_event *event, size_t size)
{
    const struct rp_queue *queue = queues->items;
    while ((uintptr_t)event - (uintptr_t)queue->bytes >= 2 * queue->half_size)
        queue++;
    size_t offset = (size_t)((char *)event - queue->bytes), spare = event->size - padded(size);
    bool is_second = offset >= queue->half_size;
    /* What was not needed can be given back unless another event has followed. */
    uint64_t head = RP_QUEUE_OPEN | (is_second ? RP_QUEUE_SECOND_HALF : 0) |
                    (offset % queue->half_size + event->size);
    if (spare > 0 && atomic_compare_exchange_strong(&queue->counters->head, &head, head - spare))
        event->size -= (uint32_t)spare;
    queue->counters->committed[is_second] += event->size;
}
