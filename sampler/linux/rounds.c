#include "sampler/linux/rounds.h"

#include <string.h>

#include "base/macros.h"
#include "base/random.h"

static unsigned draw(struct rp_rounds *rounds, unsigned first_slot)
{
    return first_slot + (unsigned)(rp_random_next(&rounds->random) % (RP_ROUND_SLOTS - first_slot));
}

static unsigned count_begun_slots(const struct rp_rounds *rounds, int64_t now_ns)
{
    if (now_ns >= rounds->end_ns)
        return RP_ROUND_SLOTS;
    return 1 + (unsigned)(RP_MAX(0, now_ns - rounds->start_ns) * RP_ROUND_SLOTS /
                          (rounds->end_ns - rounds->start_ns));
}

void rp_rounds_begin(struct rp_rounds *rounds, int64_t now_ns, int64_t length_ns, bool follows)
{
    rounds->start_ns = follows ? rounds->end_ns : now_ns;
    rounds->end_ns = now_ns + length_ns;
    rounds->slot = 0;
    rounds->cursor = 0;
    rounds->joint_slot = draw(rounds, 0);
}

static void set_due(struct rp_rounds *rounds, size_t index, unsigned slot)
{
    rounds->due_slots[index] = (uint8_t)(slot + 1);
    rounds->due_counts[slot]++;
}

static bool clear_due(struct rp_rounds *rounds, size_t index)
{
    if (rounds->due_slots[index] == 0)
        return false;
    rounds->due_counts[rounds->due_slots[index] - 1]--;
    rounds->due_slots[index] = 0;
    return true;
}

struct rp_look rp_rounds_plan(struct rp_rounds *rounds, size_t index, bool is_joint)
{
    clear_due(rounds, index);
    set_due(rounds, index, is_joint ? rounds->joint_slot : draw(rounds, 0));
    return (struct rp_look){rounds->start_ns, rounds->end_ns};
}

struct rp_look rp_rounds_join(struct rp_rounds *rounds, size_t index, int64_t now_ns)
{
    unsigned first_slot = RP_MAX(rounds->slot, count_begun_slots(rounds, now_ns));
    if (first_slot < RP_ROUND_SLOTS)
        set_due(rounds, index, draw(rounds, first_slot));
    return (struct rp_look){now_ns, RP_MAX(now_ns, rounds->end_ns)};
}

int64_t rp_rounds_leave(struct rp_rounds *rounds, size_t index, struct rp_look look)
{
    return clear_due(rounds, index) ? look.since_ns : look.until_ns;
}

bool rp_rounds_is_joint_due(const struct rp_rounds *rounds, int64_t now_ns)
{
    return rounds->slot <= rounds->joint_slot &&
           rounds->joint_slot < count_begun_slots(rounds, now_ns);
}

bool rp_rounds_take_due(struct rp_rounds *rounds, int64_t now_ns, size_t *index)
{
    for (unsigned begun = count_begun_slots(rounds, now_ns); rounds->slot < begun; rounds->slot++) {
        const uint8_t *due = rounds->due_counts[rounds->slot] == 0
                                 ? NULL
                                 : memchr(rounds->due_slots + rounds->cursor, (int)rounds->slot + 1,
                                          RP_MAX_TASKS - rounds->cursor);
        rounds->cursor = due ? (size_t)(due - rounds->due_slots) : 0;
        if (due) {
            *index = rounds->cursor;
            return clear_due(rounds, *index);
        }
    }
    return false;
}
