#include "sampler/linux/queue_reader.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/linux/syscall.h"
#include "base/macros.h"

#define KEPT_SIZE (128 * RP_KIB)
/* A host could keep the head moving for ever. */
#define MAX_CUT_ATTEMPTS 64

static void ignore(void *context, uint32_t kind, const void *event, size_t size)
{
    (void)context;
    (void)kind;
    (void)event;
    (void)size;
}

void rp_queue_open(struct rp_queue_reader *reader)
{
    for (int half = 0; half < 2; half++) {
        rp_queue_cut(reader);
        rp_queue_visit(reader, ignore, NULL);
    }
    reader->queue.counters->head |= RP_QUEUE_OPEN;
}

void rp_queue_close(struct rp_queue_reader *reader)
{
    reader->queue.counters->head &= ~RP_QUEUE_OPEN;
}

bool rp_queue_is_empty(const struct rp_queue_reader *reader)
{
    return !reader->is_cut && (reader->queue.counters->head & RP_QUEUE_USED) == 0;
}

void rp_queue_cut(struct rp_queue_reader *reader)
{
    _Atomic uint64_t *shared = &reader->queue.counters->head;
    uint64_t head = *shared;
    for (int i = 0; i < MAX_CUT_ATTEMPTS && !reader->is_cut && (head & RP_QUEUE_USED) != 0; i++) {
        if (!atomic_compare_exchange_strong(shared, &head,
                                            (head & ~RP_QUEUE_USED) ^ RP_QUEUE_SECOND_HALF))
            continue;
        reader->is_cut = true;
        reader->half = head & RP_QUEUE_SECOND_HALF ? 1 : 0;
        reader->used = head & RP_QUEUE_USED;
    }
}

static void trim_half(struct rp_queue_reader *reader, char *bytes)
{
    unsigned half = reader->half;
    reader->peak[half] = RP_MAX(reader->peak[half], reader->used);
    if (reader->trims[half] && reader->peak[half] > KEPT_SIZE) {
        rp_syscall(SYS_madvise, bytes + KEPT_SIZE, reader->queue.half_size - KEPT_SIZE,
                   reader->is_shared ? MADV_REMOVE : MADV_DONTNEED);
        reader->peak[half] = 0;
    }
    reader->trims[half] = false;
}

bool rp_queue_visit(struct rp_queue_reader *reader, rp_event_visitor *visit, void *context)
{
    if (!reader->is_cut)
        return true;
    _Atomic uint64_t *committed = &reader->queue.counters->committed[reader->half];
    if (*committed != reader->used)
        return false;

    char *bytes = reader->queue.bytes + reader->half * reader->queue.half_size;
    uint64_t at = 0, used = RP_MIN(reader->used, reader->queue.half_size);
    while (used - at >= sizeof(struct rp_event)) {
        const volatile struct rp_event *event = (const void *)(bytes + at);
        uint32_t size = event->size;
        if (size < sizeof *event || size % 8 != 0 || size > used - at)
            break;
        visit(context, event->kind, bytes + at, size);
        at += size;
    }
    reader->was_damaged |= at != reader->used;
    trim_half(reader, bytes);
    *committed = 0;
    reader->is_cut = false;
    return true;
}

uint32_t rp_queue_take_drops(struct rp_queue_reader *reader)
{
    _Atomic uint64_t *drops = &reader->queue.counters->drops;
    return *drops ? (uint32_t)atomic_exchange(drops, 0) : 0;
}

void rp_queue_trim(struct rp_queue_reader *reader)
{
    reader->trims[0] = reader->trims[1] = true;
}
