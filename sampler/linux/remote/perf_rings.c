#include "sampler/linux/remote/perf_rings.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "sampler/linux/remote/process_files.h"

/* Two samples: ticks are at most one and a half periods apart, unless the observer is late. */
#define MIN_SIZE (2 * RP_PERF_SAMPLE_SIZE)
#define MAX_SIZE (4 * RP_MIB)
/* The first few rings allow for a late observer at once. The rest grow when they fill. */
#define ROOMY_SIZE (8 * RP_PERF_SAMPLE_SIZE)
#define ROOMY_TOTAL (2 * RP_MIB)
#define MAX_TOTAL (64 * RP_MIB) /* the kernel sets root no limit */
#define GROWTH_INTERVAL_NS (100 * RP_MS)

static LIST_HEAD(, rp_perf_ring) all_rings;
static size_t total_size;

/* A host's user has neither the observer's right to open an event, nor that to lock memory. */
static struct rp_identity act_as_observer(void)
{
    struct rp_identity before = rp_identity_current(), own = before;
    own.user = getuid();
    rp_identity_assume(&own);
    return before;
}

static bool resize(struct rp_perf_ring *ring, size_t size)
{
    size_t others_size = total_size - ring->event.size;
    bool is_mapped = others_size + size <= MAX_TOTAL && rp_perf_event_map(&ring->event, size);
    total_size = others_size + ring->event.size;
    return is_mapped;
}

void rp_perf_ring_close(struct rp_perf_ring *ring)
{
    total_size -= ring->event.size;
    rp_perf_event_close(&ring->event);
    LIST_REMOVE(ring, of_process);
    LIST_REMOVE(ring, of_all);
    ring->task->perf = NULL;
    free(ring);
}

/* Shrinks a large ring, or else closes one. A margin keeps equals from taking turns. */
static bool make_room(double load)
{
    struct rp_perf_ring *idlest = NULL, *idlest_large = NULL, *ring;
    LIST_FOREACH(ring, &all_rings, of_all)
    {
        if (!idlest || ring->load < idlest->load)
            idlest = ring;
        /* Two small rings see more than a large one, unless its thread is far busier. */
        if (ring->event.size > MIN_SIZE && ring->load < 4 * load &&
            (!idlest_large || ring->load < idlest_large->load))
            idlest_large = ring;
    }
    if (idlest_large) {
        if (!resize(idlest_large, idlest_large->event.size / 2))
            rp_perf_ring_close(idlest_large);
        return true;
    }
    if (!idlest || 2 * idlest->load >= load)
        return false;
    rp_perf_ring_close(idlest);
    return true;
}

static int start(struct rp_perf_ring *ring, int64_t period_ns, int max_file)
{
    int result = rp_perf_event_open(&ring->event, ring->task->keys[RP_BY_ID], period_ns);
    if (result != 0)
        return result == -EMFILE ? -ENOBUFS : result;
    if (ring->event.fd > max_file)
        return -ENOBUFS;
    if (total_size < ROOMY_TOTAL && resize(ring, ROOMY_SIZE))
        return 0;
    while (!resize(ring, MIN_SIZE))
        if (!make_room(ring->load))
            return -ENOBUFS;
    return 0;
}

int rp_perf_ring_open(struct rp_observer *observer, struct rp_task *task, int64_t period_ns,
                      double load)
{
    struct rp_remote *remote = rp_remote_of(observer);
    if (!remote->perf)
        remote->perf = calloc(1, sizeof *remote->perf);
    struct rp_perf_ring *ring = remote->perf ? malloc(sizeof *ring) : NULL;
    if (!ring)
        return -ENOMEM;
    *ring = (struct rp_perf_ring){.task = task,
                                  .load = load,
                                  .weighed_ns = observer->now_ns,
                                  .weighed_cpu_ns = task->thread.cpu_ns};
    struct rp_identity before = act_as_observer();
    int result = start(ring, period_ns, observer->max_kept_file);
    bool acts_as_host = rp_identity_current().user != before.user;
    rp_identity_assume(&before);
    /* A host's own spool must not get samples of a setuid program that it has started. */
    if (result == 0 && acts_as_host && !rp_process_may_read(remote->memory_folder, "mem")) {
        total_size -= ring->event.size;
        result = -EACCES;
    }
    if (result != 0) {
        rp_perf_event_close(&ring->event);
        free(ring);
        return result;
    }
    LIST_INSERT_HEAD(&remote->perf->rings, ring, of_process);
    LIST_INSERT_HEAD(&all_rings, ring, of_all);
    task->perf = ring;
    return 0;
}

void rp_perf_ring_grow(struct rp_perf_ring *ring, int64_t now_ns)
{
    size_t size = ring->event.size;
    if (size >= MAX_SIZE || total_size + size > MAX_TOTAL ||
        now_ns - ring->grown_ns < GROWTH_INTERVAL_NS)
        return;
    ring->grown_ns = now_ns;
    struct rp_identity before = act_as_observer();
    if (!resize(ring, 2 * size) && !resize(ring, size))
        rp_perf_ring_close(ring);
    rp_identity_assume(&before);
}
