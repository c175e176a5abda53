/* The steps of the analysis, which why.c takes on its caller's thread. */
#ifndef RP_TOOLS_WHY_STEPS_H
#define RP_TOOLS_WHY_STEPS_H

#include "tools/why/model.h"

struct rp_why_stack {
    struct rp_why_site site;
    bool is_marker; /* its time was measured, but never seen */
    /* rp_why_guess_wait's answer, once a sample has needed it. No wait is RP_ACTIVITY_RUNNING. */
    enum rp_activity guess;
};

/* sites.c: one for each of the profile's stacks, by id, to be freed. NULL without memory. */
struct rp_why_stack *rp_why_read_stacks(struct rp_why *why, const struct rp_profile *profile);
/* Tells the functions apart, and puts them in the place of their sightings. */
void rp_why_settle_sites(struct rp_why *why);
/* The name that says most of how a site waits. */
const char *rp_why_last_name(const struct rp_why *why, struct rp_why_site site);
/* The kind of wait that a site's innermost function is known for, or `otherwise`. */
enum rp_activity rp_why_guess_wait(const struct rp_why *why, struct rp_why_site site,
                                   enum rp_activity otherwise);
/* CPU time in such a call is the kernel's, and not its caller's own. */
bool rp_why_is_io_call(const char *name);

/* Where a profile's events belong, unless it says more of them. */
struct rp_why_source {
    uint32_t process;    /* 0 if it has several */
    uint32_t runtime_id; /* a string, if it has only one */
    int64_t end_ns;      /* of its samples */
};

/* samples.c */
struct rp_why_source rp_why_read_samples(struct rp_why *why, const struct rp_profile *profile);
/* Both are strings. Processes in two containers may have one id. */
uint32_t rp_why_find_process(struct rp_why *why, uint32_t process_id, uint32_t runtime_id);

/* events.c */
void rp_why_read_events(struct rp_why *why, const struct rp_profile *profile,
                        struct rp_why_source source, const char *rum_events,
                        size_t rum_events_size);
void rp_why_settle_events(struct rp_why *why);

/* wording.c */
void rp_why_title_threads(struct rp_why *why);

/* placement.c: fills `order`, and moves the starts of spans that overlap. */
void rp_why_place_spans(struct rp_why *why);

/* holders.c: fills `parts` and `causes`. */
void rp_why_find_causes(struct rp_why *why);

/* idle.c */
void rp_why_find_idle_time(struct rp_why *why);

static inline struct rp_why_span *rp_why_nth_span(const struct rp_why *why,
                                                  const struct rp_why_thread *thread, size_t n)
{
    return &why->spans.items[why->order[thread->first + n]];
}

static inline struct rp_why_path rp_why_path(const struct rp_why *why, uint32_t id)
{
    return id ? *(const struct rp_why_path *)rp_intern_table_key(&why->paths, id)
              : (struct rp_why_path){0};
}

/* How many of the thread's placed spans have ended by then. */
size_t rp_why_count_ended(const struct rp_why *why, const struct rp_why_thread *thread,
                          int64_t time_ns);

#endif
