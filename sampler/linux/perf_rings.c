#include "sampler/linux/perf_rings.h"

#include <errno.h>

#include "base/sys.h"
#include "sampler/labels.h"

/* Two samples: ticks are at most one and a half periods apart, unless the observer is late. */
#define MIN_SIZE (2 * RP_PERF_SAMPLE_SIZE)
#define MAX_SIZE (4 * RP_MIB)
/* The first few rings allow for a late observer at once. The rest grow when they fill. */
#define ROOMY_SIZE (8 * RP_PERF_SAMPLE_SIZE)
#define ROOMY_TOTAL (2 * RP_MIB)
#define MAX_RINGS 520 /* more than either target has room for */
#define GROWTH_INTERVAL_NS (100 * RP_MS)

/* Most processes never need it, so it is mapped with the first ring. */
static struct pool {
    struct rp_perf_ring *open, *spare;
    size_t total_size, used_count;
    struct rp_perf_ring rings[MAX_RINGS];
    _Alignas(8) uint8_t joined[RP_PERF_SAMPLE_SIZE];
} * pool;

static bool resize(const struct rp_perf_ops *ops, struct rp_perf_ring *ring, size_t size)
{
    size_t old_size = ring->event.size;
    bool is_mapped = (size <= old_size || ops->has_room(pool->total_size, size - old_size)) &&
                     rp_perf_event_map(&ring->event, size);
    pool->total_size = pool->total_size - old_size + ring->event.size;
    return is_mapped;
}

static struct rp_perf_ring *take_ring(void)
{
    struct rp_perf_ring *ring = pool->spare;
    if (!ring)
        return pool->used_count < MAX_RINGS ? &pool->rings[pool->used_count++] : NULL;
    RP_LIST_REMOVE(ring, of_pool);
    return ring;
}

static void give_back(struct rp_perf_ring *ring)
{
    pool->total_size -= ring->event.size;
    rp_perf_event_close(&ring->event);
    RP_LIST_PUSH(&pool->spare, ring, of_pool);
}

void rp_perf_ring_close(struct rp_perf_ring *ring)
{
    RP_LIST_REMOVE(ring, of_process);
    RP_LIST_REMOVE(ring, of_pool);
    ring->task->perf = NULL;
    rp_labels_forget_history(ring->task->thread.system_id);
    give_back(ring);
}

/* Shrinks a large ring, or else closes one. A margin keeps equals from taking turns. */
static bool make_room(const struct rp_perf_ops *ops, double load)
{
    struct rp_perf_ring *idlest = NULL, *idlest_large = NULL, *ring;
    for (ring = pool->open; ring; ring = ring->of_pool.next) {
        if (!idlest || ring->load < idlest->load)
            idlest = ring;
        /* Two small rings see more than a large one, unless its thread is far busier. */
        if (ring->event.size > MIN_SIZE && ring->load < 4 * load &&
            (!idlest_large || ring->load < idlest_large->load))
            idlest_large = ring;
    }
    if (idlest_large) {
        if (!resize(ops, idlest_large, idlest_large->event.size / 2))
            rp_perf_ring_close(idlest_large);
        return true;
    }
    if (!idlest || 2 * idlest->load >= load)
        return false;
    rp_perf_ring_close(idlest);
    return true;
}

static int start(const struct rp_perf *perf, struct rp_perf_ring *ring, int64_t period_ns)
{
    int result = rp_perf_event_open(&ring->event, ring->task->keys[RP_BY_ID], period_ns);
    if (result != 0)
        return result == -EMFILE ? -ENOBUFS : result;
    if (ring->event.fd > perf->max_file)
        return -ENOBUFS;
    ring->event.joined = pool->joined;
    if (pool->total_size < ROOMY_TOTAL && resize(perf->ops, ring, ROOMY_SIZE))
        return 0;
    while (!resize(perf->ops, ring, MIN_SIZE))
        if (!make_room(perf->ops, ring->load))
            return -ENOBUFS;
    return 0;
}

int rp_perf_ring_open(struct rp_observer *observer, struct rp_task *task, int64_t period_ns,
                      double load)
{
    struct rp_perf *perf = &observer->target->perf;
    if (!pool && perf->ops->has_room(0, sizeof *pool + MIN_SIZE))
        pool = rp_sys_map(sizeof *pool);
    struct rp_perf_ring *ring = pool ? take_ring() : NULL;
    if (!ring)
        return -ENOBUFS;
    *ring = (struct rp_perf_ring){.task = task,
                                  .load = load,
                                  .weighed_ns = observer->now_ns,
                                  .weighed_cpu_ns = task->thread.cpu_ns,
                                  .generation = observer->target->ops->loader_generation(observer)};
    if (perf->ops->take_rights)
        perf->ops->take_rights();
    int result = start(perf, ring, period_ns);
    if (perf->ops->drop_rights && !perf->ops->drop_rights(observer) && result == 0)
        result = -EACCES;
    if (result != 0) {
        give_back(ring);
        return result;
    }
    RP_LIST_PUSH(&perf->rings, ring, of_process);
    RP_LIST_PUSH(&pool->open, ring, of_pool);
    task->perf = ring;
    rp_labels_keep_history(task->thread.system_id);
    return 0;
}

void rp_perf_ring_grow(struct rp_observer *observer, struct rp_perf_ring *ring)
{
    const struct rp_perf_ops *ops = observer->target->perf.ops;
    size_t size = ring->event.size;
    if (size >= MAX_SIZE || observer->now_ns - ring->grown_ns < GROWTH_INTERVAL_NS)
        return;
    ring->grown_ns = observer->now_ns;
    if (!ops->has_room(pool->total_size, size))
        return;
    if (ops->take_rights)
        ops->take_rights();
    if (!resize(ops, ring, 2 * size) && !resize(ops, ring, size))
        rp_perf_ring_close(ring);
    if (ops->drop_rights)
        ops->drop_rights(observer);
}

void rp_perf_rings_trim(void)
{
    if (!pool || pool->open)
        return;
    rp_sys_unmap(pool, sizeof *pool);
    pool = NULL;
}

void rp_perf_rings_forget_parent(void)
{
    pool = NULL;
}
