#include "tools/send/sender.h"

#include <errno.h>
#include <string.h>

#include "base/random.h"
#include "tools/send/replay.h"
#include "transport/homes.h"
#include "transport/outgoing.h"
#include "transport/sha256.h"

/* What a request is built from: a replay, or else an entry. */
struct payload {
    const struct rp_replay *replay;
    struct rp_entry entry;
    size_t part;
};

static int try_once(const struct rp_sender *sender, const struct payload *payload,
                    unsigned retry_count, struct rp_delivery *delivery, struct rp_error *error)
{
    struct rp_attempt attempt = rp_attempt_make(retry_count, delivery->outcome.status);
    attempt.part = payload->part;
    struct rp_request request = {0};
    int result =
        payload->replay
            ? rp_replay_build(payload->replay, sender->destination, &attempt, &request, error)
            : rp_request_build(sender->destination, &payload->entry, &attempt, &request, error);
    if (result == 0 && !rp_client_send(sender->client, &request, &delivery->outcome))
        result = rp_fail(error, -ECANCELED, "the request was abandoned");
    if (result == 0)
        delivery->verdict = rp_retry_judge(&delivery->outcome, delivery->protocol,
                                           rp_epoch_ns() - request.start_epoch_ns);
    rp_request_free(&request);
    return result;
}

static int send_payload(const struct rp_sender *sender, const struct payload *payload,
                        struct rp_delivery *delivery, struct rp_error *error)
{
    for (unsigned failures = 1;; failures++) {
        int result = try_once(sender, payload, failures - 1, delivery, error);
        enum rp_action action = delivery->verdict.action;
        int64_t wait_ns = rp_retry_after_ns(&delivery->outcome);
        if (result != 0 || (action != RP_ACTION_RETRY && action != RP_ACTION_AWAIT_NETWORK) ||
            failures == RP_SEND_ATTEMPTS || wait_ns > RP_SEND_LONGEST_WAIT_NS)
            return result;
        wait_ns +=
            rp_retry_delay_ns(failures, sender->destination->retry_delay_ns, rp_random_seed());
        rp_log(sender->logger, RP_LOG_INFO, "%s; trying again in %.1f s", delivery->outcome.detail,
               (double)wait_ns / RP_SECOND);
        nanosleep(&(struct timespec){wait_ns / RP_SECOND, wait_ns % RP_SECOND}, NULL);
    }
}

static int send_in_parts(const struct rp_sender *sender, struct payload *payload,
                         struct rp_outgoing *outgoing, struct rp_delivery *delivery,
                         struct rp_error *error)
{
    rp_buffers parts = {0};
    int result = rp_outgoing_split(outgoing, rp_protocol_ops(delivery->protocol), 0, &parts, error);
    for (;
         result == 0 && payload->part < parts.count && delivery->verdict.action == RP_ACTION_DELETE;
         payload->part++) {
        const struct rp_buffer *part = &parts.items[payload->part];
        payload->entry.pprof = (struct rp_bytes){part->data, part->size};
        result = send_payload(sender, payload, delivery, error);
    }
    rp_buffers_free(&parts);
    return result;
}

/* An entry's own, or else one that the same contents always get. */
static void choose_key(const struct rp_send_file *file, uint8_t key[RP_DIGEST_SIZE])
{
    if (file->input.kind == RP_INPUT_ENTRY) {
        memcpy(key, file->input.entry.key, RP_DIGEST_SIZE);
        return;
    }
    uint8_t digests[2][RP_DIGEST_SIZE];
    rp_sha256(file->event.data, file->event.size, digests[0]);
    rp_sha256(file->input.pprof.data, file->input.pprof.size, digests[1]);
    rp_sha256(digests, sizeof digests, key);
}

static int send_as_entry(const struct rp_sender *sender, const struct rp_send_file *file,
                         const struct rp_freshness *freshness, struct rp_delivery *delivery,
                         struct rp_error *error)
{
    struct rp_buffer gzip = {0}, event = {0}, pprof = {0};
    struct payload payload = {.entry.event = {file->event.data, file->event.size},
                              .entry.pprof = file->input.stored};
    struct rp_entry *entry = &payload.entry;
    choose_key(file, entry->key);
    if (rp_compression_detect(entry->pprof) != RP_COMPRESSION_GZIP) {
        rp_compress(RP_COMPRESSION_GZIP, file->input.pprof, &gzip);
        entry->pprof = (struct rp_bytes){gzip.data, gzip.size};
    }
    struct rp_outgoing outgoing = {0};
    int result = gzip.failed
                     ? rp_fail(error, -ENOMEM, "out of memory")
                     : rp_outgoing_prepare(&outgoing, entry, file->path, &sender->homes, error);
    if (result == 0 && freshness && rp_fresh_json(freshness, entry->event, &event) != 0)
        result = rp_fail(error, -ENOMEM, "out of memory");
    if (result == 0 && freshness) {
        result = rp_fresh_pprof(freshness, entry->pprof, &pprof, error);
        entry->event = (struct rp_bytes){event.data, event.size};
        entry->pprof = (struct rp_bytes){pprof.data, pprof.size};
        rp_fresh_key(freshness, (struct rp_bytes){(char *)entry->key, RP_DIGEST_SIZE}, entry->key);
    }
    /* A fresh profile is a new one, whose homes are hidden already. */
    struct rp_outgoing fresh = {.stored_pprof = entry->pprof};
    if (result == 0 && rp_protocol_ops(delivery->protocol)->split)
        result = send_in_parts(sender, &payload, freshness ? &fresh : &outgoing, delivery, error);
    else if (result == 0)
        result = send_payload(sender, &payload, delivery, error);
    rp_outgoing_free(&outgoing);
    rp_buffer_free(&gzip);
    rp_buffer_free(&event);
    rp_buffer_free(&pprof);
    return result;
}

int rp_sender_send(const struct rp_sender *sender, const struct rp_send_file *file,
                   const struct rp_freshness *freshness, struct rp_delivery *delivery,
                   struct rp_error *error)
{
    const struct rp_input *input = &file->input;
    *delivery = (struct rp_delivery){.protocol = sender->destination->protocol};
    bool replays = input->body.event && rp_protocol_ops(delivery->protocol)->multipart;
    if (replays && sender->keeps_saved_protocol)
        delivery->protocol = input->body.protocol;
    /* Our own profile says enough to be sent exactly as the service would send it. */
    if (!replays || (file->is_rumprofs && delivery->protocol != input->body.protocol))
        return send_as_entry(sender, file, freshness, delivery, error);
    struct rp_buffer homes = {.failed = sender->homes.failed};
    rp_buffer_append(&homes, sender->homes.data, sender->homes.size);
    rp_homes_learn(&homes, input->pprof);
    struct rp_replay replay = {input, delivery->protocol, freshness, &homes};
    int result = send_payload(sender, &(struct payload){.replay = &replay}, delivery, error);
    rp_buffer_free(&homes);
    return result;
}
