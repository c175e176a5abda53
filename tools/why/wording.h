/*
 * Every sentence of an explanation. A sentence is a template: control characters stand for the
 * figures of a selection, and enclose names, which are spelled so that they contain none.
 * explain.c and the page's model/why.js fill them in. Any thread may call this.
 */
#ifndef RP_TOOLS_WHY_WORDING_H
#define RP_TOOLS_WHY_WORDING_H

#include "tools/why/why.h"

#define RP_SLOT_NAME "\001" /* before and after one */
#define RP_SLOT_WHO "\002"
#define RP_SLOT_TIME "\003"
#define RP_SLOT_SHARE "\004" /* of the selection */
#define RP_SLOT_LOCAL "\005" /* the share of the time in the same function */
#define RP_SLOT_COUNT "\006"
#define RP_SLOT_WHERE "\007"

/* X(ID, its name in the page, template) */
#define RP_PHRASES(X)                                                                              \
    X(SAME_THREAD, "sameThread", "It")                                                             \
    X(THREADS, "threads", RP_SLOT_COUNT " threads")                                                \
    X(WALL_TOTAL, "wallTotal", RP_SLOT_WHO " spent " RP_SLOT_TIME " of wall time.")                \
    X(CPU_TOTAL, "cpuTotal", RP_SLOT_WHO " spent " RP_SLOT_TIME " of CPU time.")                   \
    X(COVERED, "covered", "The samples cover " RP_SLOT_TIME " of that.")                           \
    X(EMPTY, "empty", "No sample is known to lie in this selection.")                              \
    X(SOME_IDLE, "someIdle", "Another " RP_SLOT_TIME " was idle, above all in " RP_SLOT_WHERE ".") \
    X(ALL_IDLE, "allIdle", "All " RP_SLOT_TIME " was idle, above all in " RP_SLOT_WHERE ".")       \
    X(GUESSED, "guessed", "Some samples do not say why they waited, so function names stood in.")

#define RP_PHRASE_ID(id, ...) RP_PHRASE_##id,
enum rp_phrase { RP_PHRASES(RP_PHRASE_ID) RP_PHRASE_COUNT };

const char *rp_why_phrase(enum rp_phrase phrase);

/* Each appends a template. */
void rp_why_word_place(struct rp_buffer *out, const struct rp_why *why, uint32_t cause);
void rp_why_word_cause(struct rp_buffer *out, const struct rp_why *why, uint32_t cause);
void rp_why_word_event(struct rp_buffer *out, const struct rp_why *why,
                       const struct rp_why_event *event);

/* To three digits, which it rounds as the page does. */
void rp_why_word_time(struct rp_buffer *out, double time_ns);

/* "hang", "long task", "launch" or "operation". */
const char *rp_why_event_noun(enum rp_why_event_kind kind);

#endif
