/* Which threads there are. Every port right and list that the kernel hands out is released here. */
#include "base/macros.h"
#include "base/random.h"
#include "sampler/mach/observer_state.h"

static const char unlisted_note[] =
    "task_threads failed, as it can in a sandbox, so threads that began meanwhile were not "
    "followed. Their CPU time is under [unobserved].";

static void release(thread_t port)
{
    mach_port_deallocate(mach_task_self(), port);
}

/* The link that points at the thread of this name, or the null one that ends its bucket. */
static struct rp_mach_thread **find(struct rp_observer *observer, thread_t port)
{
    struct rp_mach_thread **link = &observer->buckets[rp_mix64(port) % RP_MACH_BUCKETS];
    while (*link && (*link)->port != port)
        link = &(*link)->next;
    return link;
}

/* Its last counter is gone with it, so what it used since the last reading is [unobserved]. */
static void forget(struct rp_observer *observer, struct rp_mach_thread *followed)
{
    if (observer->has_begun)
        rp_recorder_remove(observer->recorder, &followed->thread,
                           followed->seen_ns + (observer->now_ns - followed->seen_ns) / 2,
                           observer->now_ns);
    *find(observer, followed->port) = followed->next;
    followed->port = MACH_PORT_NULL;
    followed->next = observer->free;
    observer->free = followed;
    observer->live_count--;
}

static void reap(struct rp_observer *observer, struct rp_mach_thread *followed)
{
    release(followed->port);
    forget(observer, followed);
}

/* Only a thread that the last thread scan would have found is known to have used all its time
 * since. */
static void date_birth(struct rp_observer *observer, struct rp_mach_thread *followed,
                       int64_t counter_ns)
{
    int64_t gap_ns = observer->now_ns - observer->scan_ns;
    int64_t used_ns = observer->knows_all_threads ? RP_MIN(counter_ns, gap_ns) : 0;
    followed->thread.start_ns = followed->current_ns =
        observer->now_ns - RP_MAX(gap_ns / 2, used_ns);
    followed->counter_ns = followed->highest_ns = counter_ns - used_ns;
}

/* Keeps the listed right, unless it returns NULL. */
static struct rp_mach_thread *adopt(struct rp_observer *observer, thread_t port, uint64_t id,
                                    int64_t counter_ns)
{
    struct rp_mach_thread *followed = observer->free;
    if (followed)
        observer->free = followed->next;
    else if (observer->used_count < RP_MACH_MAX_THREADS)
        followed = &observer->threads[observer->used_count++];
    else
        return NULL;
    *followed = (struct rp_mach_thread){
        .thread.system_id = id, .port = port, .has_stale_name = true, .looked_counter_ns = -1};
    *find(observer, port) = followed;
    observer->live_count++;
    date_birth(observer, followed, counter_ns);
    if (observer->has_begun)
        rp_recorder_add(observer->recorder, &followed->thread);
    return followed;
}

struct scan {
    struct rp_observer *observer;
    rp_mach_visit *visit;
    size_t past_limit_count;
    bool has_missed;
};

static void take_reading(struct scan *scan, struct rp_mach_thread *followed,
                         enum rp_mach_answer answer, struct rp_mach_reading reading)
{
    struct rp_observer *observer = scan->observer;
    if (answer == RP_MACH_DEAD) {
        reap(observer, followed);
        return;
    }
    followed->scan_number = observer->scan_number;
    followed->seen_ns = observer->now_ns;
    if (answer == RP_MACH_FAILED) {
        followed->looked_counter_ns = -1;
        if (observer->has_begun)
            rp_recorder_state(observer->recorder, &followed->thread, observer->now_ns,
                              RP_THREAD_UNOBSERVED, NULL);
        return;
    }
    followed->is_runnable = reading.is_runnable;
    rp_mach_count(observer, followed, reading.counter_ns);
    if (scan->visit && !scan->visit(observer, followed))
        reap(observer, followed);
}

/* Takes over the right that the list gave. */
static void take_listed(struct scan *scan, thread_t port)
{
    struct rp_observer *observer = scan->observer;
    struct rp_mach_thread *followed = *find(observer, port);
    struct rp_mach_reading reading;
    enum rp_mach_answer answer = rp_mach_read_thread(port, &reading);
    uint64_t id = followed ? followed->thread.system_id : 0;
    if (answer == RP_MACH_ANSWERED && (!followed || reading.counter_ns != followed->counter_ns))
        answer = rp_mach_thread_id(port, &id);
    /* A host that releases a right too many has released ours, and the name is another's now. */
    if (followed && answer == RP_MACH_ANSWERED && id != followed->thread.system_id) {
        forget(observer, followed);
        followed = NULL;
    }
    if (followed || answer != RP_MACH_ANSWERED) {
        release(port);
    } else if (!(followed = adopt(observer, port, id, reading.counter_ns))) {
        release(port);
        scan->past_limit_count++;
    }
    if (followed)
        take_reading(scan, followed, answer, reading);
    else
        scan->has_missed |= answer != RP_MACH_DEAD;
}

/* The rights that we hold still reach the threads that are known. */
static void take_unlisted(struct scan *scan, struct rp_mach_thread *followed)
{
    struct rp_mach_reading reading;
    enum rp_mach_answer answer = rp_mach_read_thread(followed->port, &reading);
    take_reading(scan, followed, answer, reading);
}

void rp_mach_scan_threads(struct rp_observer *observer, rp_mach_visit *visit)
{
    struct scan scan = {.observer = observer, .visit = visit};
    thread_act_array_t ports;
    mach_msg_type_number_t count;
    observer->scan_number++;
    bool is_listed = task_threads(mach_task_self(), &ports, &count) == KERN_SUCCESS;
    if (is_listed) {
        /* A thread that ended while the list was on its way is in it as a null or dead name. */
        for (size_t i = 0; i < count; i++) {
            if (MACH_PORT_VALID(ports[i]) && ports[i] != observer->own_port)
                take_listed(&scan, ports[i]);
            else if (MACH_PORT_VALID(ports[i]))
                release(ports[i]);
        }
        vm_deallocate(mach_task_self(), (vm_address_t)ports, count * sizeof *ports);
    } else {
        rp_recorder_note(observer->recorder, unlisted_note);
    }
    for (size_t i = 0; i < observer->used_count; i++) {
        struct rp_mach_thread *followed = &observer->threads[i];
        if (followed->port == MACH_PORT_NULL || followed->scan_number == observer->scan_number)
            continue;
        if (is_listed)
            reap(observer, followed);
        else
            take_unlisted(&scan, followed);
    }
    if (scan.past_limit_count > observer->past_limit_count)
        rp_recorder_lose(observer->recorder, RP_LOSS_THREAD_LIMIT,
                         scan.past_limit_count - observer->past_limit_count);
    if (is_listed)
        observer->past_limit_count = scan.past_limit_count;
    observer->knows_all_threads = is_listed && !scan.has_missed;
    observer->scan_ns = observer->now_ns;
}

void rp_mach_release_threads(struct rp_observer *observer)
{
    for (size_t i = 0; i < observer->used_count; i++)
        if (observer->threads[i].port != MACH_PORT_NULL)
            release(observer->threads[i].port);
}
