#include "transport/outbox.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "spool/counters.h"
#include "spool/upload_permission.h"
#include "transport/late_events.h"
#include "transport/outgoing.h"
#include "transport/sha256.h"

/* A temporary file of this age is not being written: a crash left it, and its window remains. */
#define STALE_TEMPORARY_NS (3600 * RP_SECOND)
/* START-KEY.done-N.entry: the intake has the first N of its requests. */
#define PROGRESS_MARK ".done-"
/* The same from 0.1.0, which cut a profile differently. It stays in the name, before the other. */
#define OLD_PROGRESS_MARK ".sent-"

static const struct rp_outbox_result go_on = {.action = RP_ACTION_DELETE};
static const struct rp_outbox_result try_later = {.action = RP_ACTION_RETRY};

static struct rp_error record_error(struct rp_outbox *outbox, const struct rp_error *cause,
                                    const char *fix)
{
    struct rp_upload_state *state = &outbox->state;
    state->last_error_epoch_ns = rp_epoch_ns();
    snprintf(state->last_error, sizeof state->last_error, "%s", cause->message);
    snprintf(state->fix, sizeof state->fix, "%s", fix ? fix : "");
    outbox->state_changed = true;
    struct rp_error whole;
    rp_error_set(&whole, "%s%s%s", cause->message, fix ? "; " : "", state->fix);
    return whole;
}

static void log_failure(struct rp_outbox *outbox, const struct rp_error *error, bool may_pass)
{
    int64_t failures = outbox->state.failures + 1;
    outbox->state.needs_fix = !may_pass;
    bool lasting = !may_pass || failures >= RP_LASTING_FAILURES;
    bool repeated = strcmp(outbox->failure.message, error->message) == 0;
    if (!repeated || (may_pass && failures == RP_LASTING_FAILURES))
        rp_log(&outbox->logger, lasting ? RP_LOG_WARNING : RP_LOG_INFO, "%s", error->message);
    outbox->failure = *error;
}

static struct rp_outbox_result fail_locally(struct rp_outbox *outbox, const struct rp_error *error)
{
    record_error(outbox, error, NULL);
    log_failure(outbox, error, false);
    return try_later;
}

static struct rp_outbox_result set_aside(struct rp_outbox *outbox, const char *path,
                                         const char *reason, uint64_t *count, int64_t *stored_count)
{
    struct rp_error error;
    bool refused = count == &outbox->counts.refused;
    int result = (refused ? rp_spool_set_aside_refused : rp_spool_set_aside)(
        outbox->spool, path, reason, &outbox->logger, &error);
    if (result != 0)
        return result == -ENOENT ? go_on : fail_locally(outbox, &error);
    ++*count;
    ++*stored_count;
    outbox->state_changed = true;
    return go_on;
}

static void forget_failures(struct rp_outbox *outbox)
{
    outbox->state_changed |= outbox->state.failures > 0;
    outbox->state.failures = 0;
    outbox->failure.message[0] = '\0';
}

/* Sets *accepted when the intake has the request. The entry is then still the caller's. */
static struct rp_outbox_result act_on(struct rp_outbox *outbox, const char *path,
                                      const struct rp_outcome *outcome, int64_t age_ns,
                                      bool *accepted)
{
    struct rp_upload_state *state = &outbox->state;
    struct rp_verdict verdict = rp_retry_judge(outcome, outbox->destination->protocol, age_ns);
    state->last_status = outcome->status;
    *accepted = verdict.action == RP_ACTION_DELETE;
    if (*accepted) {
        forget_failures(outbox);
        state->last_success_epoch_ns = rp_epoch_ns();
        outbox->state_changed = true;
        return go_on;
    }
    struct rp_error cause;
    rp_error_set(&cause, "cannot upload to %s: %s", outbox->destination->label, outcome->detail);
    struct rp_error error = record_error(outbox, &cause, verdict.advice);
    if (verdict.action != RP_ACTION_SET_ASIDE && verdict.action != RP_ACTION_EXPIRE) {
        log_failure(outbox, &error, verdict.action != RP_ACTION_AWAIT_FIX);
        return (struct rp_outbox_result){.action = verdict.action,
                                         .retry_after_ns = rp_retry_after_ns(outcome)};
    }
    forget_failures(outbox);
    outbox->refusal = error;
    return set_aside(outbox, path, error.message, &outbox->counts.refused,
                     verdict.action == RP_ACTION_EXPIRE ? &state->counts.too_old
                                                        : &state->counts.refused);
}

/* One entry on its way. It needs several requests only where the protocol has it split. */
struct delivery {
    const char *spool;
    char path[PATH_MAX];
    struct rp_entry entry;
    size_t part;
    bool accepted, blocked;
    struct rp_outbox_result next;
};

/* An entry that is gone was deleted by a denial, though consent may have come back since. */
static bool may_send(void *context)
{
    struct delivery *delivery = context;
    delivery->blocked = rp_upload_permission_check(delivery->spool) != RP_UPLOAD_ALLOWED ||
                        access(delivery->path, F_OK) != 0;
    return !delivery->blocked;
}

static struct rp_outbox_result abandon(const struct delivery *delivery)
{
    return (struct rp_outbox_result){
        .action = RP_ACTION_AWAIT_NETWORK, .abandoned = true, .blocked = delivery->blocked};
}

static int send_to_callback(struct rp_outbox *outbox, struct delivery *delivery,
                            struct rp_error *error)
{
    if (atomic_load(&outbox->halted) || !may_send(delivery)) {
        delivery->next = abandon(delivery);
        return 0;
    }
    struct rp_wire_event event;
    int result =
        rp_event_translate(delivery->entry.event, outbox->destination->protocol, &event, error);
    if (result != 0)
        return result;
    const struct rp_upload_callback *callback = &outbox->upload_callback;
    /* That of an intake which accepts it, or is busy. */
    struct rp_outcome outcome =
        callback->function(callback->context, &delivery->entry, &event)
            ? (struct rp_outcome){.status = 202}
            : (struct rp_outcome){.status = 503, .detail = "it wants the profile later"};
    rp_wire_event_free(&event);
    delivery->next = act_on(outbox, delivery->path, &outcome, 0, &delivery->accepted);
    return 0;
}

/* Fails only when no request can be made. */
static int send_part(struct rp_outbox *outbox, struct delivery *delivery, struct rp_error *error)
{
    if (!outbox->client)
        return send_to_callback(outbox, delivery, error);
    rp_client_set_guard(outbox->client, may_send, delivery);
    const struct rp_upload_state *state = &outbox->state;
    struct rp_attempt attempt = rp_attempt_make((unsigned)state->failures, (int)state->last_status);
    attempt.part = delivery->part;
    struct rp_request request = {0};
    struct rp_outcome outcome;
    delivery->accepted = false;
    int result = rp_request_build(outbox->destination, &delivery->entry, &attempt, &request, error);
    if (result == 0 && rp_client_send(outbox->client, &request, &outcome)) {
        delivery->next = act_on(outbox, delivery->path, &outcome,
                                rp_epoch_ns() - request.start_epoch_ns, &delivery->accepted);
    } else if (result == 0) {
        delivery->next = abandon(delivery);
        if (!delivery->blocked && !outbox->failure.message[0])
            rp_error_set(&outbox->failure, "cannot upload to %s: no answer in time",
                         outbox->destination->label);
    }
    rp_client_set_guard(outbox->client, NULL, NULL);
    rp_request_free(&request);
    return result;
}

/* In the name, so that no part is sent again by this or any other service. The lock stays. */
static void note_progress(struct delivery *delivery)
{
    const char *path = delivery->path, *mark = strstr(strrchr(path, '/'), PROGRESS_MARK);
    size_t stem = mark ? (size_t)(mark - path) : strlen(path) - strlen(RP_ENTRY_SUFFIX);
    char renamed[PATH_MAX];
    int length = snprintf(renamed, sizeof renamed, "%.*s" PROGRESS_MARK "%zu" RP_ENTRY_SUFFIX,
                          (int)stem, path, delivery->part);
    if (length < (int)sizeof renamed && rename(path, renamed) == 0)
        memcpy(delivery->path, renamed, sizeof renamed);
}

static size_t read_progress(const char *path, const char *mark)
{
    const char *found = strstr(strrchr(path, '/'), mark);
    return found ? strtoul(found + strlen(mark), NULL, 10) : 0;
}

static int send_in_parts(struct rp_outbox *outbox, struct delivery *delivery,
                         struct rp_outgoing *outgoing, struct rp_error *error)
{
    rp_buffers parts = {0};
    size_t old_count = read_progress(delivery->path, OLD_PROGRESS_MARK);
    size_t sent = RP_MAX(read_progress(delivery->path, PROGRESS_MARK), old_count);
    int result = rp_outgoing_split(outgoing, rp_protocol_ops(outbox->destination->protocol),
                                   old_count, &parts, error);
    for (delivery->part = sent < parts.count ? sent : 0; result == 0;) {
        const struct rp_buffer *part = &parts.items[delivery->part];
        delivery->entry.pprof = (struct rp_bytes){part->data, part->size};
        result = send_part(outbox, delivery, error);
        if (!delivery->accepted || ++delivery->part == parts.count)
            break;
        note_progress(delivery);
    }
    rp_buffers_free(&parts);
    return result;
}

/* Until that works, nothing else is sent: it could not be removed either. */
static struct rp_outbox_result remove_uploaded(struct rp_outbox *outbox, const char *path)
{
    outbox->undeleted[0] = '\0';
    if (unlink(path) == 0 || errno == ENOENT)
        return go_on;
    struct rp_error error;
    rp_fail_errno(&error, "cannot remove %s after its upload", path);
    snprintf(outbox->undeleted, sizeof outbox->undeleted, "%s", strrchr(path, '/') + 1);
    fail_locally(outbox, &error);
    return (struct rp_outbox_result){.action = RP_ACTION_AWAIT_FIX};
}

/* The question is a request like any other, and needs the same permission. */
static bool is_over_session_quota(struct rp_outbox *outbox, struct delivery *delivery)
{
    struct rp_quota_check *check = &outbox->quota_check;
    if (!check->client || atomic_load(&outbox->halted) || !may_send(delivery))
        return false;
    rp_client_set_guard(check->client, may_send, delivery);
    bool is_admitted = rp_quota_check_admits(check, delivery->entry.event);
    rp_client_set_guard(check->client, NULL, NULL);
    return !is_admitted;
}

static int drop_over_session_quota(struct rp_outbox *outbox, const char *path,
                                   struct rp_error *error)
{
    if (unlink(path) != 0)
        return rp_fail_errno(error, "cannot remove %s, which the quota service refused", path);
    struct rp_counts counts = {.spool[RP_COUNTER_SESSION_QUOTA] = 1};
    struct rp_error uncounted;
    if (rp_counters_add(outbox->spool, &counts, &uncounted) != 0)
        rp_log(&outbox->logger, RP_LOG_WARNING, "%s", uncounted.message);
    return 0;
}

static int send_claimed(struct rp_outbox *outbox, struct delivery *delivery, struct rp_error *error)
{
    outbox->contents.size = 0;
    int result =
        rp_entry_read(delivery->path, rp_sha256, &outbox->contents, &delivery->entry, error);
    const struct rp_admission_hook *hook = &outbox->admission;
    if (result == 0 && hook->function && may_send(delivery))
        result = hook->function(hook->context, delivery->path, &delivery->entry, error);
    delivery->blocked |= result == RP_ADMISSION_HELD;
    if (delivery->blocked)
        delivery->next = abandon(delivery);
    if (delivery->blocked || result == RP_ADMISSION_DEFERRED || result == RP_ADMISSION_DISCARDED)
        return 0;
    if (result == 0 && is_over_session_quota(outbox, delivery))
        return drop_over_session_quota(outbox, delivery->path, error);
    if (result == 0) {
        struct rp_error cause;
        struct rp_outgoing outgoing = {.late_index = &outbox->late_index};
        result = rp_outgoing_prepare(&outgoing, &delivery->entry, delivery->path, &outbox->homes,
                                     &cause);
        if (result == 0)
            result = rp_protocol_ops(outbox->destination->protocol)->split
                         ? send_in_parts(outbox, delivery, &outgoing, &cause)
                         : send_part(outbox, delivery, &cause);
        rp_outgoing_free(&outgoing);
        if (result != 0)
            rp_error_set(error, "cannot send %s: %s", delivery->path, cause.message);
    }
    if (result != 0 || !delivery->accepted)
        return result;
    outbox->counts.uploaded++;
    outbox->state.counts.uploaded++;
    delivery->next = remove_uploaded(outbox, delivery->path);
    return 0;
}

static struct rp_outbox_result visit(struct rp_outbox *outbox, const char *folder, const char *name)
{
    struct delivery delivery = {.spool = outbox->spool, .next = go_on};
    const char *path = delivery.path;
    rp_spool_join(delivery.path, folder, name);
    if (strcmp(name, outbox->undeleted) == 0)
        return remove_uploaded(outbox, path);
    if (rp_name_ends_with(name, RP_FILE_TEMPORARY_SUFFIX) && strstr(name, RP_ENTRY_SUFFIX ".")) {
        rp_spool_remove_if_stale(path, STALE_TEMPORARY_NS);
        return go_on;
    }
    struct rp_error error;
    int claim = rp_name_ends_with(name, RP_ENTRY_SUFFIX)
                    ? rp_spool_claim(path, RP_CLAIM_FILE, &error)
                    : rp_fail(&error, -EBADMSG, "%s is not a rumprof outbox entry", path);
    int result = claim < 0 ? claim : send_claimed(outbox, &delivery, &error);
    if (result == -EBADMSG || result == -ENOTSUP)
        delivery.next = set_aside(outbox, path, error.message, &outbox->counts.set_aside,
                                  &outbox->state.counts.damaged);
    else if (result != 0 && result != -ENOENT && result != -EWOULDBLOCK)
        delivery.next = fail_locally(outbox, &error);
    if (claim >= 0)
        rp_spool_release(claim);
    return delivery.next;
}

/* An entry that fails twice in a row goes to the back of the line. */
static void remember_failed(struct rp_outbox *outbox, const char *name, enum rp_action action)
{
    if (action == RP_ACTION_RETRY && strcmp(outbox->last_failed, name) == 0)
        snprintf(outbox->state.resume_after, sizeof outbox->state.resume_after, "%s", name);
    snprintf(outbox->last_failed, sizeof outbox->last_failed, "%s", name);
}

void rp_outbox_rest(struct rp_outbox *outbox)
{
    rp_buffer_free(&outbox->contents);
    json_decref(outbox->late_index);
    outbox->late_index = NULL;
    rp_name_queue_restart(&outbox->queue, outbox->state.resume_after);
}

struct rp_outbox_result rp_outbox_send(struct rp_outbox *outbox)
{
    char folder[PATH_MAX];
    rp_spool_join(folder, outbox->spool, RP_OUTBOX_FOLDER);
    struct rp_error error;
    /* A key may have been rotated. */
    if (outbox->state.failures > 0 && rp_destination_reload(outbox->destination, &error) != 0)
        rp_log(&outbox->logger, RP_LOG_WARNING, "%s; its last contents stay in use", error.message);

    struct rp_outbox_result result = go_on;
    for (int visited = 0; result.action == RP_ACTION_DELETE; visited++) {
        if (visited == RP_OUTBOX_CYCLE_ENTRIES) {
            result.has_more = true;
            return result;
        }
        const char *name = "";
        int found = rp_name_queue_next(&outbox->queue, folder, &name, &error);
        if (found == 0)
            break;
        result = found < 0 ? fail_locally(outbox, &error) : visit(outbox, folder, name);
        if (result.action != RP_ACTION_DELETE)
            remember_failed(outbox, name, result.action);
    }
    if (result.action == RP_ACTION_DELETE) {
        /* Another service may have sent what failed here. */
        forget_failures(outbox);
        outbox->state.resume_after[0] = '\0';
        rp_late_events_tidy(outbox->spool);
    } else if (!result.abandoned) {
        outbox->state.failures++;
    }
    rp_outbox_rest(outbox);
    return result;
}

uint64_t rp_outbox_count_waiting(const char *spool)
{
    char folder[PATH_MAX];
    rp_spool_join(folder, spool, RP_OUTBOX_FOLDER);
    DIR *stream = opendir(folder);
    if (!stream)
        return 0;
    uint64_t count = 0;
    for (const struct dirent *file; (file = readdir(stream));)
        count += file->d_name[0] != '.' && rp_name_ends_with(file->d_name, RP_ENTRY_SUFFIX);
    closedir(stream);
    return count;
}
