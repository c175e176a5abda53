/*
 * The comments in which a profile describes itself: its process, tags, notes and totals. The
 * exporter writes them, and the service and the tools read them, each on its own thread. pprof's
 * reports show only the comments that lack a leading #.
 */
#ifndef RP_EXPORTER_COMMENTS_H
#define RP_EXPORTER_COMMENTS_H

#include "proto/profile.h"
#include "spool/format/window.h"

#define RP_COMMENT_TAG "#tag="
#define RP_COMMENT_STOP "#stop_reason="
#define RP_COMMENT_GAP "#gap_reason="
#define RP_COMMENT_SERVER_OFFSET "#server_offset_ns="
#define RP_COMMENT_SOURCE "#source="   /* of running stacks */
#define RP_COMMENT_PROCESS "#process=" /* its id, a space and its name */
/* In a merged profile: a RUM event's start_ns, a space and the id of its process. */
#define RP_COMMENT_EVENT_PROCESS "#event_process="
/* The window is its process's first and last, and no flag ended it. "true" follows. */
#define RP_COMMENT_ONLY_WINDOW "#only_window="
/* The file holds only a part of its processes' lives. The reason follows. */
#define RP_COMMENT_PARTIAL "#partial="

void rp_add_comments(struct rp_profile *profile, const struct rp_window *window);

/* Once the profile is whole: tells the uploader of the process's home, if a path may show it. */
void rp_add_home_comment(struct rp_profile *profile, const struct rp_window *window);

/* Of those, the tags alone. */
void rp_add_tags(struct rp_profile *profile, const struct rp_window *window, bool recovered);

#define RP_TOTAL_PROCESS_CPU "process_cpu_ns"
#define RP_TOTAL_PROFILER_CPU "profiler_cpu_ns"
#define RP_TOTAL_OBSERVER_CPU "observer_cpu_ns"
/* The total of CPU time that the kernel reported for a run, but that none of its windows holds. */
#define RP_TOTAL_OUTSIDE_CPU "outside_cpu_ns"

/* What follows the prefix in the next comment that has it, or NULL. Start with *cursor at 0. */
const char *rp_next_comment(const struct rp_profile *profile, const char *prefix, size_t *cursor);

/* What an exported profile's comments add up to. */
struct rp_export_totals {
    int64_t windows, recovered_windows;
    int64_t process_cpu_ns;  /* the kernel's total, the profiler included; 0 without CPU time */
    int64_t outside_cpu_ns;  /* of a run, beyond its windows */
    int64_t profiler_cpu_ns; /* the sampler's thread, and an in-process service's */
    int64_t observer_cpu_ns; /* of an observer outside, which is in none of the above */
    int64_t losses[RP_LOSS_COUNT];
};
struct rp_export_totals rp_export_totals(const struct rp_profile *profile);

/* Each distinct note for the user, then NULL. Start with *cursor at 0. Not safe for a terminal. */
const char *rp_export_next_note(const struct rp_profile *profile, size_t *cursor);

#endif
