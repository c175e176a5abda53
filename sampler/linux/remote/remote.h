/*
 * A remote is a target outside the observer's process: one process, from its start or an exec to
 * its end or the next exec. tools/observer makes one for each, and gives it to a sampler's loop
 * through the config. All of this runs on the one thread of the observer's process.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_REMOTE_H
#define RP_SAMPLER_LINUX_REMOTE_REMOTE_H

#include "sampler/linux/remote/identity.h"
#include "sampler/linux/stub_page.h"
#include "sampler/linux/target.h"

enum rp_sampler_choice {
    RP_SAMPLER_AUTO, /* the stub's timer, and perf for the threads that it fails */
    RP_SAMPLER_PERF,
    RP_SAMPLER_TIMER,
};

/* Where its time counts from. A zeroed one stands for whenever sampling begins. */
struct rp_remote_start {
    int64_t time_ns, process_cpu_ns, main_thread_cpu_ns;
};

enum rp_remote_news {
    RP_REMOTE_STILL, /* every thread is parked, and none has run: it needs no tick */
    RP_REMOTE_MOVED,
    /* After these it is only left to close its loop, which ends at the right moment. */
    RP_REMOTE_EXITED,
    RP_REMOTE_VANISHED, /* without a word, so a hello from a later program may yet be on its way */
    RP_REMOTE_EXECED,
    RP_REMOTE_YIELDED, /* to its own SDK */
    RP_REMOTE_DENIED,  /* the same, and that SDK has no consent for what was recorded */
};

struct rp_remote;

/*
 * Takes over `folder`, its /proc/PID, which is negative if it is gone. `identity` is NULL unless a
 * hello gave it. NULL when memory ran out.
 */
struct rp_remote *rp_remote_open(int process_id, int folder, const struct rp_identity *identity,
                                 enum rp_sampler_choice choice, struct rp_remote_start start);
/* Once its loop is freed. A stub that is still there steps aside for good. Accepts NULL. */
void rp_remote_free(struct rp_remote *remote);
/* Fills in the target and the process's id. */
void rp_remote_describe(struct rp_remote *remote, struct rp_sampler_config *config);

/* What its stub said, which may be after sampling began. `memory` may be negative, and stays the
 * caller's. */
void rp_remote_greet(struct rp_remote *remote, int host_process_id, uint32_t state, int memory);
/* Tells a stub that it shares its memory with the observer, and with no impostor. */
void rp_remote_prove(struct rp_remote *remote, uint64_t proof);
/* Whether a hello, sent at load or after fork, can be from the program that this stands for. */
bool rp_remote_awaits_hello(struct rp_remote *remote, bool is_fork);
/* While its plan samples nothing. Its time then counts from when that changes. */
void rp_remote_rest(struct rp_remote *remote);

/* It is to be sampled no more, but is still polled for an exec or its end. Its stub steps aside. */
void rp_remote_dismiss(struct rp_remote *remote);

/*
 * Call it before each tick, and once a second without. Adds the CPU time since then to *used_ns.
 * Unless it is urgent, it may notice an end a few ticks late.
 */
enum rp_remote_news rp_remote_poll(struct rp_remote *remote, int64_t now_ns, bool is_urgent,
                                   int64_t *used_ns);
/* Its next tick is the only one in that interval, and stands for all of it. */
void rp_remote_widen_tick(struct rp_remote *remote, int64_t since_ns, int64_t until_ns);
/* Whether its stub has said that the process exits. */
bool rp_remote_has_exited(const struct rp_remote *remote);
/* After exec: ends it at its last readings, and returns them for the next program. */
struct rp_remote_start rp_remote_hand_over(struct rp_remote *remote);
size_t rp_remote_thread_count(const struct rp_remote *remote);

#endif
