/*
 * The poller fetches the signed remote flags on a thread of its own, so that nothing waits for
 * their server. service.c starts and stops it. In between, any thread may call the other functions.
 */
#ifndef RP_SERVICE_REMOTE_POLLER_H
#define RP_SERVICE_REMOTE_POLLER_H

#include "base/log.h"
#include "service/remote/update.h"

struct rp_poller;

struct rp_poller_hooks {
    struct rp_logger logger;
    /* A fetch has ended. If consent or conditions stopped it, it rests until rp_poller_resume. */
    void (*on_fetched)(void *context);
    void *context;
};

/* Copies its arguments, and fetches at once. The hooks are called on its thread. */
int rp_poller_start(const char *spool, const struct rp_remote_source *source,
                    struct rp_poller_hooks hooks, struct rp_poller **poller,
                    struct rp_error *error);

/* From the start of one fetch to the next: never more than the interval, which bounds a step. */
int64_t rp_poller_period_ns(int64_t interval_ns, uint64_t random);

/* The rest accept NULL. */

/* Does nothing unless it was blocked. */
void rp_poller_resume(struct rp_poller *poller);

/* Fetches now, and does not wait. */
void rp_poller_hurry(struct rp_poller *poller);

/* Waits until a fetch has ended or been blocked. False if none has, or the last one failed. */
bool rp_poller_await(struct rp_poller *poller, int64_t deadline_ns);

/* Waits for the fetch in progress, and then for another unless one has only just ended. */
void rp_poller_catch_up(struct rp_poller *poller, int64_t deadline_ns);

/* Abandons the fetch in progress, and returns once the thread has left libcurl for good. */
void rp_poller_halt(struct rp_poller *poller);

/* Halts it and frees it. */
void rp_poller_stop(struct rp_poller *poller);

#endif
