/*
 * Rounds say when to look at threads that are too many to look at in every tick. Each thread gets
 * one look in a round, at a random moment, and that look stands for the whole round. The round's
 * length is fixed before it begins. So a short wait gets its true time on average, however the
 * lengths depend on the past. This file touches no thread, and runs on the sampler's.
 */
#ifndef RP_SAMPLER_LINUX_ROUNDS_H
#define RP_SAMPLER_LINUX_ROUNDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RP_MAX_TASKS 16384
#define RP_ROUND_SLOTS 255

/* The time that a look stands for. */
struct rp_look {
    int64_t since_ns, until_ns;
};

/* Zero it, and seed `random`. Threads are known by their indexes. */
struct rp_rounds {
    uint64_t random;
    int64_t start_ns, end_ns;
    unsigned slot;       /* the first of its equal parts whose looks are not all taken */
    unsigned joint_slot; /* in which threads may be looked at together */
    size_t cursor;
    uint16_t due_counts[RP_ROUND_SLOTS];
    uint8_t due_slots[RP_MAX_TASKS]; /* plus 1, so that 0 is none */
};

/* Once all looks of the last are taken. It begins where that ended, or else now. */
void rp_rounds_begin(struct rp_rounds *rounds, int64_t now_ns, int64_t length_ns, bool follows);

/* Draws a thread's look for the whole round. With `is_joint`, it takes the joint slot. */
struct rp_look rp_rounds_plan(struct rp_rounds *rounds, size_t index, bool is_joint);
/* The same for what is left of the round. */
struct rp_look rp_rounds_join(struct rp_rounds *rounds, size_t index, int64_t now_ns);
/* Returns up to when the looks so far stand for the thread, whose last plan was `look`. */
int64_t rp_rounds_leave(struct rp_rounds *rounds, size_t index, struct rp_look look);

/* Whether the next calls of rp_rounds_take_due will reach the joint slot. */
bool rp_rounds_is_joint_due(const struct rp_rounds *rounds, int64_t now_ns);
/* False when no more looks are due by then. */
bool rp_rounds_take_due(struct rp_rounds *rounds, int64_t now_ns, size_t *index);

#endif
