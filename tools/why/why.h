/*
 * The analysis of why threads were slow. It gives every sample a cause, joins each wait for a lock
 * with what the holder did meanwhile, and finds idle time. `rumprof why`, `run`, `demo` and the
 * viewer's data all use it, each on one thread; explain.h adds up a selection of its result.
 */
#ifndef RP_TOOLS_WHY_WHY_H
#define RP_TOOLS_WHY_WHY_H

#include "tools/why/model.h"

/*
 * Takes what it needs from any tool's profile, and from the text of its rum-mobile-events.json,
 * which may be empty. A failure shows in rp_why_finish.
 */
void rp_why_add(struct rp_why *why, const struct rp_profile *profile, const char *rum_events,
                size_t rum_events_size);

/* Call it once, after the last profile. Returns 0 or -ENOMEM. */
int rp_why_finish(struct rp_why *why);
void rp_why_free(struct rp_why *why);

#endif
