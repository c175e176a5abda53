#include "transport/uploader.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "base/worker.h"
#include "transport/homes.h"

/* Finds the entries that another service wrote and could not send. */
#define IDLE_INTERVAL_NS (30 * RP_SECOND)
/* Someone waits for a drain: a brief fault is ridden out, and a dead intake costs little. */
#define DRAIN_ATTEMPTS 4
#define DRAIN_PAUSE_NS (100 * RP_MS)
/* Drains within this time share those attempts, so a caller's loop cannot flood an intake. */
#define DRAIN_RENEWAL_NS (10 * RP_SECOND)
/* While a backlog drains, the state is stored no more often than this. */
#define STORE_INTERVAL_NS RP_SECOND

struct rp_uploader {
    struct rp_worker worker;
    char spool[PATH_MAX];
    struct rp_destination destination;
    struct rp_outbox outbox; /* the thread's own, until it has halted */
    struct rp_uploader_hooks hooks;
    uint64_t random;
    int64_t stored_ns;
    bool store_failed;

    /* Under the worker's lock. */
    bool notified, blocked, halting, halted;
    bool left_behind; /* by a halt that could wait no longer: the process may be exiting */
    int64_t due_ns, allowed_ns; /* by the back-off; by Retry-After */
    uint64_t drains_asked, drains_done;
    unsigned drain_failures;
    int64_t drain_due_ns, drain_deadline_ns, drain_renewal_ns;
};

static int64_t next_pass_ns(const struct rp_uploader *uploader)
{
    if (uploader->notified && uploader->outbox.state.failures == 0)
        return 0;
    bool hurried = uploader->drains_done < uploader->drains_asked &&
                   uploader->drain_failures < DRAIN_ATTEMPTS &&
                   rp_monotonic_ns() < uploader->drain_deadline_ns;
    int64_t soonest_ns = RP_MAX(uploader->drain_due_ns, uploader->allowed_ns);
    return hurried ? RP_MIN(soonest_ns, uploader->due_ns) : uploader->due_ns;
}

/* Takes up the wait that the last uploader was in, unless the settings have changed since. */
static void restore_state(struct rp_uploader *uploader)
{
    struct rp_upload_state stored, *state = &uploader->outbox.state;
    struct rp_error error;
    if (rp_upload_state_read(uploader->spool, &stored, &error) != 0)
        rp_log(&uploader->outbox.logger, RP_LOG_WARNING, "%s", error.message);
    uploader->outbox.state_changed = stored.failures > 0;
    if (stored.failures == 0 ||
        stored.fingerprint != rp_destination_fingerprint(&uploader->destination))
        return;
    *state = stored;
    state->counts = (struct rp_upload_counts){0};
    rp_name_queue_restart(&uploader->outbox.queue, state->resume_after);
    rp_error_set(&uploader->outbox.failure, "%s%s%s", state->last_error, state->fix[0] ? "; " : "",
                 state->fix);
    int64_t began_ns = state->last_error_epoch_ns, epoch_ns = rp_epoch_ns();
    int64_t now_ns = rp_monotonic_ns();
    uploader->allowed_ns =
        now_ns + rp_retry_remaining_ns(began_ns, state->retry_after_ns, epoch_ns);
    uploader->due_ns =
        now_ns + rp_retry_remaining_ns(began_ns, state->next_attempt_epoch_ns - began_ns, epoch_ns);
}

static void store_state(struct rp_uploader *uploader)
{
    struct rp_upload_state *state = &uploader->outbox.state;
    if (!uploader->outbox.state_changed)
        return;
    snprintf(state->destination, sizeof state->destination, "%s", uploader->destination.label);
    snprintf(state->protocol, sizeof state->protocol, "%s",
             rp_protocol_name(uploader->destination.protocol));
    if (state->failures == 0)
        state->next_attempt_epoch_ns = state->retry_after_ns = state->fingerprint = 0;
    struct rp_error error;
    bool failed = rp_upload_state_store(uploader->spool, state, &error) != 0;
    if (failed && !uploader->store_failed)
        rp_log(&uploader->outbox.logger, RP_LOG_WARNING, "%s; uploads go on", error.message);
    if (!failed)
        state->counts = (struct rp_upload_counts){0};
    uploader->outbox.state_changed = uploader->store_failed = failed;
    uploader->stored_ns = rp_monotonic_ns();
}

/* Runs a cycle without the lock. Sets the wait that a failure calls for, beyond Retry-After. */
static struct rp_outbox_result run_cycle(struct rp_uploader *uploader, int64_t *delay_ns)
{
    struct rp_outbox_result result = rp_outbox_send(&uploader->outbox);
    struct rp_upload_state *state = &uploader->outbox.state;
    if (result.action != RP_ACTION_DELETE && !result.abandoned) {
        *delay_ns = rp_retry_delay_ns(state->failures, uploader->destination.retry_delay_ns,
                                      rp_random_next(&uploader->random));
        state->retry_after_ns = result.retry_after_ns;
        state->next_attempt_epoch_ns =
            state->last_error_epoch_ns + result.retry_after_ns + *delay_ns;
        /* What the user has to correct may be at the other end, so a restart tries at once. */
        bool binds = result.action != RP_ACTION_AWAIT_FIX || result.retry_after_ns > 0;
        state->fingerprint = binds ? rp_destination_fingerprint(&uploader->destination) : 0;
    }
    bool lost = state->counts.refused + state->counts.too_old + state->counts.damaged > 0;
    if (!result.has_more || lost || rp_monotonic_ns() - uploader->stored_ns >= STORE_INTERVAL_NS)
        store_state(uploader);
    return result;
}

static void schedule(struct rp_uploader *uploader, struct rp_outbox_result result, int64_t delay_ns,
                     uint64_t drains_served)
{
    int64_t now_ns = rp_monotonic_ns();
    uploader->blocked = result.blocked;
    if (result.blocked) {
        uploader->due_ns = now_ns + RP_RETRY_AFTER_MAX_NS;
        uploader->drains_done = drains_served;
        if (uploader->hooks.on_blocked)
            uploader->hooks.on_blocked(uploader->hooks.context);
    } else if (result.action == RP_ACTION_DELETE) {
        uploader->drain_failures = 0;
        uploader->due_ns = now_ns + IDLE_INTERVAL_NS;
        uploader->drains_done = drains_served;
    } else {
        uploader->allowed_ns = now_ns + result.retry_after_ns;
        uploader->due_ns = uploader->allowed_ns + delay_ns;
        uploader->drain_failures += result.action == RP_ACTION_AWAIT_FIX ? DRAIN_ATTEMPTS : 1;
    }
    uploader->drain_due_ns = now_ns + DRAIN_PAUSE_NS * uploader->drain_failures;
    pthread_cond_broadcast(&uploader->worker.changed);
}

static void destroy_clients(struct rp_outbox *outbox)
{
    rp_client_destroy(outbox->client);
    rp_client_destroy(outbox->quota_check.client);
}

static void *run(void *argument)
{
    struct rp_uploader *uploader = argument;
    pthread_mutex_lock(&uploader->worker.lock);
    while (!uploader->halting) {
        if (rp_worker_wait(&uploader->worker, next_pass_ns(uploader)))
            continue;
        uint64_t drains_served = uploader->drains_asked;
        int64_t success_ns = uploader->outbox.state.last_success_epoch_ns, delay_ns = 0;
        uploader->notified = false;
        struct rp_outbox_result result;
        do {
            pthread_mutex_unlock(&uploader->worker.lock);
            result = run_cycle(uploader, &delay_ns);
            pthread_mutex_lock(&uploader->worker.lock);
            if (uploader->outbox.state.last_success_epoch_ns != success_ns)
                uploader->drain_failures = 0;
        } while (result.has_more && !uploader->halting);
        schedule(uploader, result, delay_ns, drains_served);
    }
    pthread_mutex_unlock(&uploader->worker.lock);
    store_state(uploader);
    rp_outbox_rest(&uploader->outbox);
    pthread_mutex_lock(&uploader->worker.lock);
    if (!uploader->left_behind)
        destroy_clients(&uploader->outbox);
    uploader->halted = true;
    pthread_cond_broadcast(&uploader->worker.changed);
    pthread_mutex_unlock(&uploader->worker.lock);
    return NULL;
}

int rp_uploader_start(const char *spool, const struct rp_destination *destination,
                      struct rp_uploader_hooks hooks, struct rp_logger logger,
                      struct rp_uploader **uploader, struct rp_error *error)
{
    struct rp_uploader *made = calloc(1, sizeof *made);
    if (!made)
        return rp_fail(error, -ENOMEM, "out of memory");
    snprintf(made->spool, sizeof made->spool, "%s", spool);
    made->destination = *destination;
    made->random = rp_random_seed();
    made->outbox.spool = made->spool;
    made->outbox.destination = &made->destination;
    made->outbox.logger = logger;
    made->outbox.upload_callback = hooks.upload_callback;
    made->outbox.admission = hooks.admission;
    made->hooks = hooks;
    restore_state(made);
    rp_homes_find(&made->outbox.homes);
    int result = made->outbox.homes.failed ? rp_fail(error, -ENOMEM, "out of memory") : 0;
    if (result == 0 && !hooks.upload_callback.function)
        result = rp_client_create(destination, &made->outbox.client, error);
    if (result == 0)
        result = rp_quota_check_open(&made->outbox.quota_check, made->spool, &made->destination,
                                     &made->outbox.logger, error);
    if (result == 0) {
        result = rp_worker_start(&made->worker, RP_UPLOAD_THREAD_NAME, run, made);
        if (result != 0)
            rp_error_set(error, "cannot start the upload thread: %s", strerror(-result));
    }
    if (result != 0) {
        rp_buffer_free(&made->outbox.homes);
        destroy_clients(&made->outbox);
        free(made);
        return result;
    }
    *uploader = made;
    return 0;
}

void rp_uploader_notify(struct rp_uploader *uploader)
{
    pthread_mutex_lock(&uploader->worker.lock);
    uploader->notified = true;
    pthread_cond_broadcast(&uploader->worker.changed);
    pthread_mutex_unlock(&uploader->worker.lock);
}

void rp_uploader_resume(struct rp_uploader *uploader)
{
    pthread_mutex_lock(&uploader->worker.lock);
    if (uploader->blocked) {
        uploader->due_ns = uploader->allowed_ns;
        pthread_cond_broadcast(&uploader->worker.changed);
    }
    uploader->blocked = false;
    pthread_mutex_unlock(&uploader->worker.lock);
}

void rp_uploader_drain(struct rp_uploader *uploader, int64_t deadline_ns)
{
    pthread_mutex_lock(&uploader->worker.lock);
    uint64_t ticket = ++uploader->drains_asked;
    int64_t now_ns = rp_monotonic_ns();
    if (now_ns >= uploader->drain_renewal_ns) {
        uploader->drain_failures = 0;
        uploader->drain_due_ns = 0;
        uploader->drain_renewal_ns = now_ns + DRAIN_RENEWAL_NS;
    }
    uploader->drain_deadline_ns = RP_MAX(uploader->drain_deadline_ns, deadline_ns);
    pthread_cond_broadcast(&uploader->worker.changed);
    while (uploader->drains_done < ticket && !uploader->halted &&
           uploader->drain_failures < DRAIN_ATTEMPTS && uploader->allowed_ns < deadline_ns &&
           rp_worker_wait(&uploader->worker, deadline_ns))
        continue;
    pthread_mutex_unlock(&uploader->worker.lock);
}

static void ask_to_halt(struct rp_uploader *uploader)
{
    pthread_mutex_lock(&uploader->worker.lock);
    atomic_store(&uploader->outbox.halted, true);
    if (!uploader->halting && uploader->outbox.client)
        rp_client_abandon(uploader->outbox.client);
    if (!uploader->halting && uploader->outbox.quota_check.client)
        rp_client_abandon(uploader->outbox.quota_check.client);
    uploader->halting = true;
    pthread_cond_broadcast(&uploader->worker.changed);
    pthread_mutex_unlock(&uploader->worker.lock);
}

void rp_uploader_halt(struct rp_uploader *uploader)
{
    ask_to_halt(uploader);
    int64_t deadline_ns = rp_monotonic_ns() + RP_HALT_PATIENCE_NS;
    pthread_mutex_lock(&uploader->worker.lock);
    while (!uploader->halted && !uploader->left_behind && uploader->outbox.client)
        uploader->left_behind = !rp_worker_wait(&uploader->worker, deadline_ns);
    pthread_mutex_unlock(&uploader->worker.lock);
}

void rp_uploader_stop(struct rp_uploader *uploader, struct rp_outbox_counts *counts,
                      struct rp_error *last_error)
{
    ask_to_halt(uploader);
    rp_worker_join(&uploader->worker);
    const struct rp_outbox *outbox = &uploader->outbox;
    *counts = outbox->counts;
    *last_error = outbox->failure.message[0] ? outbox->failure : outbox->refusal;
    rp_buffer_free(&uploader->outbox.homes);
    free(uploader);
}
