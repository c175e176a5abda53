#include "sampler/label_history.h"

#include <stdatomic.h>

#include "arch.h"

struct trailer {
    int64_t until_ns;
    uint64_t size;
};

/* The writer may be at work on what lies further back. */
#define REACH (RP_LABEL_HISTORY_SIZE - RP_MAX_PAST_SNAPSHOT - 2 * sizeof(struct trailer))

/* In whole trailers, so that none of those wraps round. */
static uint64_t entry_size(uint64_t size)
{
    return (size + 2 * sizeof(struct trailer) - 1) & ~(sizeof(struct trailer) - 1);
}

static size_t trailer_offset(uint64_t end)
{
    return (end - sizeof(struct trailer)) % RP_LABEL_HISTORY_SIZE;
}

char *rp_label_history_reserve(struct rp_label_history *history)
{
    return history->bytes + history->head % RP_LABEL_HISTORY_SIZE;
}

void rp_label_history_commit(struct rp_label_history *history, size_t size, int64_t until_ns)
{
    uint64_t end = history->head + entry_size(size);
    struct trailer trailer = {until_ns, size};
    rp_arch_copy(history->bytes + trailer_offset(end), &trailer, sizeof trailer);
    history->head = end;
}

bool rp_label_history_find(const struct rp_label_history *history, int64_t time_ns, char *snapshot,
                           size_t *size)
{
    uint64_t head = history->head, start = head, found_size = 0;
    bool is_certain = time_ns >= history->since_ns;
    while (is_certain && start > 0) {
        struct trailer trailer = {0};
        rp_arch_copy(&trailer, history->bytes + trailer_offset(start), sizeof trailer);
        if (trailer.until_ns <= time_ns)
            break;
        found_size = trailer.size;
        start -= entry_size(found_size);
        is_certain = found_size <= RP_MAX_PAST_SNAPSHOT && head - start < REACH;
    }
    if (is_certain && start != head)
        rp_arch_copy(snapshot, history->bytes + start % RP_LABEL_HISTORY_SIZE, found_size);
    atomic_thread_fence(memory_order_acquire);
    is_certain = is_certain && history->head - start + sizeof(struct trailer) <= REACH;
    if (is_certain && start == head)
        return false;
    *size = is_certain ? found_size : 0;
    return true;
}
