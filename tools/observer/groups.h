/*
 * These functions keep the observer's groups: they follow each one's flags, decide its plan with
 * the policy that a host would use itself, and time its ticks. They run on the observer's one
 * thread.
 */
#ifndef RP_TOOLS_OBSERVER_GROUPS_H
#define RP_TOOLS_OBSERVER_GROUPS_H

#include "tools/observer/group.h"

/* Finds or makes its group. NULL when memory ran out, or there are too many. */
struct rp_group *rp_groups_join(struct rp_groups *groups, const struct rp_applicant *applicant);
/* Follows the flags, and forgets groups that have long been empty. Returns when it is next due. */
int64_t rp_groups_poll(struct rp_groups *groups, int64_t now_ns);
/*
 * Sets is_ticking where a tick is due. Groups with one period share their ticks, and so a wake-up.
 */
void rp_groups_tick(struct rp_groups *groups, int64_t now_ns, double stretch);
int64_t rp_groups_next_tick_ns(const struct rp_groups *groups);

#endif
