#include "sampler/watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/sys.h"
#include "sampler/os.h"

#define MAX_FINISHED 16

struct slot {
    _Alignas(64) _Atomic uint64_t thread; /* 0 while it is free */
    _Atomic int64_t threshold_ns, start_ns;
    /* The thread adds to this ring, and the sampler takes from it. */
    _Atomic uint32_t added, taken;
    _Atomic uint64_t dropped;
    struct rp_work finished[MAX_FINISHED];
};

static struct slot *_Atomic slots; /* never unmapped, so the sampler can always read them */
static _Atomic size_t slot_count;
static pthread_key_t key_of_slot;

static struct slot *own_slot(void)
{
    return slots ? pthread_getspecific(key_of_slot) : NULL;
}

static void mark(struct slot *slot, bool is_busy)
{
    int64_t now_ns = rp_monotonic_ns(), start_ns = slot->start_ns;
    if (start_ns != 0 && now_ns - start_ns >= slot->threshold_ns) {
        if (slot->added - slot->taken < MAX_FINISHED) {
            slot->finished[slot->added % MAX_FINISHED] =
                (struct rp_work){slot->thread, slot->threshold_ns, start_ns, now_ns};
            slot->added++;
        } else {
            slot->dropped++;
        }
    }
    atomic_store_explicit(&slot->start_ns, is_busy ? now_ns : 0, memory_order_release);
}

static void free_slot(void *used)
{
    struct slot *slot = used;
    mark(slot, false);
    slot->thread = 0;
}

/* The forking thread has a new id, and the others are gone. Their work was the parent's. */
static void renew_slots_in_child(void)
{
    const struct slot *own = own_slot();
    for (struct slot *slot = slots; slot && slot < slots + slot_count; slot++) {
        slot->thread = slot == own ? rp_os_thread_id() : 0;
        slot->start_ns = 0;
        slot->dropped = 0;
        slot->added = 0;
        slot->taken = 0;
    }
}

static void prepare_slots(void)
{
    if (pthread_key_create(&key_of_slot, free_slot) == 0 &&
        pthread_atfork(NULL, NULL, renew_slots_in_child) == 0)
        slots = rp_sys_map_inherited(RP_MAX_WATCHED * sizeof *slots);
}

static int take_slot(struct slot **taken)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_slots);
    if (!slots)
        return -ENOMEM;
    uint64_t thread = rp_os_thread_id(), none = 0;
    size_t index = 0;
    for (; !atomic_compare_exchange_strong(&slots[index].thread, &none, thread); none = 0)
        if (++index == RP_MAX_WATCHED)
            return -ERANGE;
    for (size_t count = slot_count; count <= index;)
        atomic_compare_exchange_weak(&slot_count, &count, index + 1);
    *taken = &slots[index];
    if (pthread_setspecific(key_of_slot, *taken) == 0)
        return 0;
    free_slot(*taken);
    return -ENOMEM;
}

int rp_watchdog_watch(int64_t threshold_ns)
{
    struct slot *slot = own_slot();
    int saved_errno = errno, result = slot || threshold_ns == 0 ? 0 : take_slot(&slot);
    if (result == 0 && threshold_ns > 0) {
        slot->threshold_ns = threshold_ns;
    } else if (result == 0 && slot) {
        pthread_setspecific(key_of_slot, NULL);
        free_slot(slot);
    }
    errno = saved_errno;
    return result;
}

int rp_watchdog_mark(bool is_busy)
{
    struct slot *slot = own_slot();
    if (!slot)
        return -ENOENT;
    mark(slot, is_busy);
    return 0;
}

size_t rp_watchdog_slot_count(void)
{
    return slot_count;
}

bool rp_watchdog_is_used(void)
{
    for (size_t i = 0; i < slot_count; i++)
        if (slots[i].thread != 0)
            return true;
    return false;
}

struct rp_work rp_watchdog_current(size_t index)
{
    const struct slot *slot = &slots[index];
    int64_t start_ns = slot->start_ns;
    struct rp_work work = {slot->thread, slot->threshold_ns, start_ns, 0};
    /* The slot may have passed to another thread meanwhile. */
    if (slot->start_ns != start_ns)
        work.start_ns = 0;
    return work;
}

bool rp_watchdog_take_finished(size_t index, int64_t until_ns, struct rp_work *work)
{
    struct slot *slot = &slots[index];
    if (slot->taken == slot->added)
        return false;
    *work = slot->finished[slot->taken % MAX_FINISHED];
    if (work->end_ns > until_ns)
        return false;
    slot->taken++;
    return true;
}

uint64_t rp_watchdog_take_dropped(size_t index)
{
    return slots[index].dropped == 0 ? 0 : atomic_exchange(&slots[index].dropped, 0);
}
