#include "service/remote/poller.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "base/worker.h"
#include "service/remote/held_uploads.h"
#include "service/remote/remote_state.h"
#include "spool/upload_permission.h"
#include "transport/fetch.h"

#define NEVER_NS (INT64_MAX / 2)
/* While uploads wait for the first document, the pause between fetches starts here and doubles. */
#define FIRST_RETRY_NS RP_SECOND

enum outcome { NONE, CURRENT, FAILED, BLOCKED };

struct rp_poller {
    struct rp_worker worker;
    char spool[PATH_MAX];
    struct rp_poller_hooks hooks;

    /* The thread's own. */
    struct rp_remote_source source;
    struct rp_fetch fetch;
    struct rp_remote_state state;
    struct rp_error logged; /* the failure that was logged last, while it lasts */
    bool store_failed;

    /* Under the worker's lock. */
    enum outcome outcome;
    int64_t due_ns, ended_ns;
    bool is_fetching, halting, halted;
    bool left_behind; /* by a halt that could wait no longer: the process may be exiting */
};

int64_t rp_poller_period_ns(int64_t interval_ns, uint64_t random)
{
    return interval_ns - (int64_t)(random % (uint64_t)(interval_ns / 5));
}

static bool may_fetch(void *poller)
{
    return rp_upload_permission_check(((struct rp_poller *)poller)->spool) == RP_UPLOAD_ALLOWED;
}

static void record(struct rp_poller *poller, const char *reason, const struct rp_error *error)
{
    struct rp_remote_state *state = &poller->state;
    const struct rp_logger *logger = &poller->hooks.logger;
    if (reason && strcmp(error->message, poller->logged.message) != 0)
        rp_log(logger, RP_LOG_WARNING, "remote flags: %s", error->message);
    else if (!reason && poller->logged.message[0])
        rp_log(logger, RP_LOG_INFO, "remote flags: %s is sound again", state->url);
    poller->logged = reason ? *error : (struct rp_error){""};
    state->failures = reason ? state->failures + 1 : 0;
    *(reason ? &state->last_error_epoch_ns : &state->last_success_epoch_ns) = rp_epoch_ns();
    if (reason) {
        snprintf(state->last_failure.reason, sizeof state->last_failure.reason, "%s", reason);
        state->last_failure.error = *error;
    }
}

static void store_state(struct rp_poller *poller)
{
    struct rp_error error;
    int result = rp_remote_state_store(poller->spool, &poller->state, &error);
    /* Another service is writing much the same. */
    bool failed = result != 0 && result != -EWOULDBLOCK;
    if (failed && !poller->store_failed)
        rp_log(&poller->hooks.logger, RP_LOG_WARNING, "%s; fetching goes on", error.message);
    poller->store_failed = failed;
}

/* Each time, so that rotating them needs no restart. */
static int read_keys_again(struct rp_remote_source *source, struct rp_error *error)
{
    if (!rp_can_be_read_again(source->key_file))
        return 0;
    return rp_public_keys_read(source->key_file, &source->keys, error);
}

static const char *apply(struct rp_poller *poller, struct rp_error *error)
{
    struct rp_remote_source *source = &poller->source;
    struct rp_error key_error;
    bool has_old_keys = read_keys_again(source, &key_error) != 0;
    uint64_t version;
    const char *reason =
        rp_remote_update(poller->spool, source, &poller->fetch.body, &version, error);
    if (version > 0)
        rp_log(&poller->hooks.logger, RP_LOG_INFO, "remote flags: version %" PRIu64 " is in force",
               version);
    if (has_old_keys && (!reason || strcmp(reason, "altered") == 0))
        return rp_fail(error, "key_file", "%s; the keys that were read before stay in use",
                       key_error.message);
    return reason;
}

static enum outcome poll_once(struct rp_poller *poller)
{
    const char *url = poller->source.server.label, *reason;
    struct rp_error error = {""}, cause;
    int result = rp_fetch_refresh(&poller->fetch, &cause);
    if (result == -ECANCELED)
        return BLOCKED;
    if (result == -EFBIG)
        reason = rp_fail(&error, "oversized", "%s is %s", url, cause.message);
    else if (result != 0)
        reason = rp_fail(&error, "unreachable", "cannot fetch %s: %s", url, cause.message);
    else
        reason = apply(poller, &error);
    record(poller, reason, &error);
    store_state(poller);
    return reason ? FAILED : CURRENT;
}

static void restore_state(struct rp_poller *poller)
{
    struct rp_remote_state *state = &poller->state;
    rp_remote_state_read(poller->spool, state, NULL);
    if (strcmp(state->url, poller->source.server.label) != 0)
        *state = (struct rp_remote_state){0};
    snprintf(state->url, sizeof state->url, "%s", poller->source.server.label);
    state->interval_ns = poller->source.interval_ns;
    store_state(poller);
}

static void *run(void *argument)
{
    struct rp_poller *poller = argument;
    uint64_t random = rp_random_seed();
    int64_t retry_ns = FIRST_RETRY_NS;
    restore_state(poller);
    pthread_mutex_lock(&poller->worker.lock);
    while (!poller->halting) {
        if (rp_worker_wait(&poller->worker, poller->due_ns))
            continue;
        poller->due_ns = rp_monotonic_ns() +
                         rp_poller_period_ns(poller->source.interval_ns, rp_random_next(&random));
        poller->is_fetching = true;
        pthread_mutex_unlock(&poller->worker.lock);
        enum outcome outcome = poll_once(poller);
        bool is_urgent = outcome == FAILED && retry_ns < poller->source.interval_ns &&
                         rp_held_uploads_read_flags(poller->spool, true).state == RP_SOURCE_UNKNOWN;
        pthread_mutex_lock(&poller->worker.lock);
        if (poller->halting)
            break;
        poller->outcome = outcome;
        poller->is_fetching = false;
        poller->ended_ns = rp_monotonic_ns();
        if (outcome == BLOCKED)
            poller->due_ns = NEVER_NS;
        if (is_urgent) {
            int64_t pause_ns = rp_poller_period_ns(retry_ns, rp_random_next(&random));
            poller->due_ns = RP_MIN(poller->due_ns, poller->ended_ns + pause_ns);
            retry_ns *= 2;
        }
        poller->hooks.on_fetched(poller->hooks.context);
        pthread_cond_broadcast(&poller->worker.changed);
    }
    if (!poller->left_behind)
        rp_client_destroy(poller->fetch.client);
    rp_buffer_free(&poller->fetch.body);
    poller->halted = true;
    pthread_cond_broadcast(&poller->worker.changed);
    pthread_mutex_unlock(&poller->worker.lock);
    return NULL;
}

int rp_poller_start(const char *spool, const struct rp_remote_source *source,
                    struct rp_poller_hooks hooks, struct rp_poller **poller, struct rp_error *error)
{
    struct rp_poller *made = calloc(1, sizeof *made);
    if (!made)
        return rp_fail(error, -ENOMEM, "out of memory");
    snprintf(made->spool, sizeof made->spool, "%s", spool);
    made->source = *source;
    made->hooks = hooks;
    made->fetch = (struct rp_fetch){.url = made->source.server.url, .max_size = RP_SIGNED_MAX_SIZE};
    int result = rp_client_create(&source->server, &made->fetch.client, error);
    if (result == 0) {
        rp_client_set_guard(made->fetch.client, may_fetch, made);
        result = rp_worker_start(&made->worker, RP_FLAGS_THREAD_NAME, run, made);
        if (result != 0)
            rp_error_set(error, "cannot start the thread for remote flags: %s", strerror(-result));
    }
    if (result == 0) {
        *poller = made;
        return 0;
    }
    rp_client_destroy(made->fetch.client);
    free(made);
    return result;
}

static void make_due(struct rp_poller *poller, bool only_if_blocked)
{
    if (!poller)
        return;
    pthread_mutex_lock(&poller->worker.lock);
    if (!only_if_blocked || poller->due_ns == NEVER_NS) {
        poller->due_ns = 0;
        pthread_cond_broadcast(&poller->worker.changed);
    }
    pthread_mutex_unlock(&poller->worker.lock);
}

void rp_poller_resume(struct rp_poller *poller)
{
    make_due(poller, true);
}

void rp_poller_hurry(struct rp_poller *poller)
{
    make_due(poller, false);
}

bool rp_poller_await(struct rp_poller *poller, int64_t deadline_ns)
{
    if (!poller)
        return true;
    pthread_mutex_lock(&poller->worker.lock);
    while (poller->outcome == NONE && !poller->halted &&
           rp_worker_wait(&poller->worker, deadline_ns))
        continue;
    bool is_sound = poller->outcome == CURRENT || poller->outcome == BLOCKED;
    pthread_mutex_unlock(&poller->worker.lock);
    return is_sound;
}

/* With the lock. False when it gave up. */
static bool await_rest(struct rp_poller *poller, int64_t deadline_ns)
{
    int64_t ended_ns = poller->ended_ns;
    while (poller->ended_ns == ended_ns && (poller->is_fetching || poller->due_ns == 0))
        if (poller->halting || !rp_worker_wait(&poller->worker, deadline_ns))
            return false;
    return rp_monotonic_ns() < deadline_ns;
}

void rp_poller_catch_up(struct rp_poller *poller, int64_t deadline_ns)
{
    if (!poller)
        return;
    pthread_mutex_lock(&poller->worker.lock);
    if (await_rest(poller, deadline_ns) &&
        (poller->outcome == BLOCKED || rp_monotonic_ns() - poller->ended_ns >= FIRST_RETRY_NS)) {
        if (!poller->is_fetching)
            poller->due_ns = 0;
        pthread_cond_broadcast(&poller->worker.changed);
        await_rest(poller, deadline_ns);
    }
    pthread_mutex_unlock(&poller->worker.lock);
}

static void ask_to_halt(struct rp_poller *poller)
{
    pthread_mutex_lock(&poller->worker.lock);
    if (!poller->halting)
        rp_client_abandon(poller->fetch.client);
    poller->halting = true;
    pthread_cond_broadcast(&poller->worker.changed);
    pthread_mutex_unlock(&poller->worker.lock);
}

void rp_poller_halt(struct rp_poller *poller)
{
    if (!poller)
        return;
    ask_to_halt(poller);
    int64_t deadline_ns = rp_monotonic_ns() + RP_HALT_PATIENCE_NS;
    pthread_mutex_lock(&poller->worker.lock);
    while (!poller->halted && !poller->left_behind)
        poller->left_behind = !rp_worker_wait(&poller->worker, deadline_ns);
    pthread_mutex_unlock(&poller->worker.lock);
}

void rp_poller_stop(struct rp_poller *poller)
{
    if (!poller)
        return;
    ask_to_halt(poller);
    rp_worker_join(&poller->worker);
    free(poller);
}
