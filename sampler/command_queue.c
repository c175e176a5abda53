#include "sampler/command_queue.h"

#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sys.h"

enum { MAX_PLANS = 32, MAX_VIEWS = 256, MAX_OFFSETS = 4, MAX_EVENTS = 1024 };
/* Events may be dropped, so a half gets room for most of them only when they come. */
#define FIRST_EVENTS 32

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct half {
        struct rp_sampler_command *commands;
        size_t size;
    } halves[2]; /* the sampler reads one while the other fills */
    unsigned half;
    _Atomic size_t count;
    size_t counts[RP_SAMPLER_COMMAND_KINDS];
    uint64_t dropped_events;
} queue;

static size_t size_for(size_t events)
{
    return (MAX_PLANS + MAX_VIEWS + MAX_OFFSETS + events) * sizeof(struct rp_sampler_command);
}

static bool make_room(struct half *half, size_t size)
{
    void *commands =
        half->size >= size ? half->commands : rp_sys_remap(half->commands, half->size, size);
    if (commands)
        *half = (struct half){commands, RP_MAX(size, half->size)};
    return commands;
}

static void start_half(void)
{
    queue.half ^= 1;
    queue.count = queue.dropped_events = 0;
    memset(queue.counts, 0, sizeof queue.counts);
}

void rp_command_queue_forget_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memset(queue.halves, 0, sizeof queue.halves);
}

static void replace_halves(struct half first, struct half second)
{
    pthread_mutex_lock(&lock);
    struct half old[2] = {queue.halves[0], queue.halves[1]};
    queue.halves[0] = first;
    queue.halves[1] = second;
    start_half();
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < 2; i++)
        rp_sys_unmap(old[i].commands, old[i].size);
}

bool rp_command_queue_open(void)
{
    struct half first = {0}, second = {0};
    if (!make_room(&first, size_for(FIRST_EVENTS)) || !make_room(&second, size_for(FIRST_EVENTS))) {
        rp_sys_unmap(first.commands, first.size);
        return false;
    }
    /* A child that was made without fork's handlers still has its parent's addresses here. */
    memset(queue.halves, 0, sizeof queue.halves);
    replace_halves(first, second);
    return true;
}

void rp_command_queue_close(void)
{
    replace_halves((struct half){0}, (struct half){0});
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
    static const size_t limits[RP_SAMPLER_COMMAND_KINDS] = {MAX_PLANS, MAX_VIEWS, MAX_OFFSETS};
    struct half *half = &queue.halves[queue.half];
    size_t count = queue.counts[command.kind];
    /* The ends of open hangs have room of their own. */
    size_t most =
        MAX_EVENTS + (command.is_urgent && command.event.has_ended ? RP_MAX_OPEN_HANGS : 0);
    if (command.kind == RP_SAMPLER_COMMAND_EVENT &&
        (count >= most ||
         (count >= FIRST_EVENTS && !make_room(half, size_for(MAX_EVENTS + RP_MAX_OPEN_HANGS))))) {
        queue.dropped_events++;
        return false;
    }
    if (command.kind != RP_SAMPLER_COMMAND_EVENT && count == limits[command.kind])
        withdraw_last_of_its_kind(half->commands, &command);
    command.time_ns = rp_monotonic_ns();
    half->commands[queue.count++] = command;
    queue.counts[command.kind]++;
    return true;
}

bool rp_command_queue_post(const struct rp_sampler_command *command)
{
    pthread_mutex_lock(&lock);
    bool is_posted = queue.halves[0].commands && append(*command);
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
    *commands = queue.halves[queue.half].commands;
    *dropped_events = queue.dropped_events;
    start_half();
    pthread_mutex_unlock(&lock);
    return count;
}
