#include "sampler/command_queue.h"

#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sys.h"

enum { MAX_PLANS = 32, MAX_VIEWS = 256, MAX_OFFSETS = 4, MAX_EVENTS = 1024 };
#define CAPACITY (MAX_PLANS + MAX_VIEWS + MAX_OFFSETS + MAX_EVENTS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct rp_sampler_command (*halves)[CAPACITY]; /* the sampler reads one while the other fills */
    unsigned half;
    _Atomic size_t count;
    size_t counts[RP_SAMPLER_COMMAND_KINDS];
    uint64_t dropped_events;
} queue;

static void start_half(void)
{
    queue.half ^= 1;
    queue.count = queue.dropped_events = 0;
    memset(queue.counts, 0, sizeof queue.counts);
}

void rp_command_queue_forget_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    queue.halves = NULL;
}

bool rp_command_queue_open(void)
{
    void *halves = rp_sys_map(2 * sizeof *queue.halves);
    pthread_mutex_lock(&lock);
    queue.halves = halves;
    start_half();
    pthread_mutex_unlock(&lock);
    return halves;
}

void rp_command_queue_close(void)
{
    pthread_mutex_lock(&lock);
    void *halves = queue.halves;
    queue.halves = NULL;
    pthread_mutex_unlock(&lock);
    rp_sys_unmap(halves, 2 * sizeof *queue.halves);
}

static void withdraw_last_of_its_kind(struct rp_sampler_command *commands,
                                      struct rp_sampler_command *newer)
{
    size_t at = queue.count - 1;
    while (commands[at].kind != newer->kind)
        at--;
    if (newer->kind == RP_SAMPLER_COMMAND_PLAN) {
        newer->plan.window_action =
            RP_MAX(newer->plan.window_action, commands[at].plan.window_action);
        newer->plan.purges |= commands[at].plan.purges;
    }
    memmove(&commands[at], &commands[at + 1], (--queue.count - at) * sizeof *commands);
    queue.counts[newer->kind]--;
}

static bool append(struct rp_sampler_command command)
{
    static const size_t limits[RP_SAMPLER_COMMAND_KINDS] = {MAX_PLANS, MAX_VIEWS, MAX_OFFSETS,
                                                            MAX_EVENTS};
    struct rp_sampler_command *commands = queue.halves[queue.half];
    if (queue.counts[command.kind] == limits[command.kind]) {
        if (command.kind == RP_SAMPLER_COMMAND_EVENT) {
            queue.dropped_events++;
            return false;
        }
        withdraw_last_of_its_kind(commands, &command);
    }
    command.time_ns = rp_monotonic_ns();
    commands[queue.count++] = command;
    queue.counts[command.kind]++;
    return true;
}

bool rp_command_queue_post(const struct rp_sampler_command *command)
{
    pthread_mutex_lock(&lock);
    bool is_posted = queue.halves && append(*command);
    pthread_mutex_unlock(&lock);
    return is_posted;
}

size_t rp_command_queue_take(const struct rp_sampler_command **commands, uint64_t *dropped_events)
{
    *dropped_events = 0;
    if (queue.count == 0)
        return 0;
    pthread_mutex_lock(&lock);
    size_t count = queue.count;
    *commands = queue.halves[queue.half];
    *dropped_events = queue.dropped_events;
    start_half();
    pthread_mutex_unlock(&lock);
    return count;
}
