#include "transport/outgoing.h"

#include <errno.h>
#include <string.h>

#include "base/encoding/gzip.h"
#include "base/version.h"
#include "proto/fields.h"
#include "proto/profile.h"
#include "transport/homes.h"
#include "transport/late_events.h"
#include "transport/sha256.h"

static struct rp_bytes bytes_of(const struct rp_buffer *buffer)
{
    return (struct rp_bytes){buffer->data, buffer->size};
}

/* Protobuf lets a repeated field go on at the end of its message. */
static void append_comments(struct rp_buffer *pprof, const struct rp_buffer *comments)
{
    if (comments->size == 0)
        return;
    struct rp_span rest = {(uint8_t *)pprof->data, (uint8_t *)pprof->data + pprof->size};
    uint64_t string_count = 0;
    for (struct rp_field field; rp_take_field(&rest, &field);)
        string_count += field.number == RP_PROFILE_STRING;
    for (size_t at = 0; at < comments->size; at += strlen(comments->data + at) + 1) {
        const char *comment = comments->data + at;
        rp_put_bytes_field(pprof, RP_PROFILE_STRING, comment, strlen(comment));
        rp_put_number_field(pprof, RP_PROFILE_COMMENT, string_count++);
    }
}

static bool compress(const struct rp_buffer *plain, struct rp_buffer *out)
{
    struct rp_gzip *gzip = rp_gzip_begin(out);
    if (gzip)
        rp_gzip_write(gzip, plain->data, plain->size);
    return gzip && rp_gzip_end(gzip) == 0;
}

/*
 * Returns 1 if the profile changes, and then fills `out` unless that is NULL. What is no gzip is
 * for the intake to refuse.
 */
static int rewrite_pprof(struct rp_bytes pprof, const struct rp_buffer *comments,
                         struct rp_buffer *homes, struct rp_buffer *out)
{
    struct rp_buffer plain = {0}, hidden = {0};
    int result = rp_gzip_inflate(pprof.data, pprof.size, RP_PROFILE_MAX_SIZE, &plain);
    if (result == 0 && plain.size > 0) {
        append_comments(&plain, comments);
        rp_homes_learn(homes, bytes_of(&plain));
        rp_homes_hide_in_pprof(homes, bytes_of(&plain), &hidden);
        if (plain.failed || hidden.failed) {
            result = -ENOMEM;
        } else if (comments->size > 0 || hidden.size != plain.size ||
                   memcmp(hidden.data, plain.data, plain.size) != 0) {
            result = !out || compress(&hidden, out) ? 1 : -ENOMEM;
        }
    }
    rp_buffer_free(&plain);
    rp_buffer_free(&hidden);
    return result == -EBADMSG ? 0 : result;
}

/* Another release may hide more. */
static void digest_homes(const struct rp_buffer *homes, uint8_t digest[RP_DIGEST_SIZE])
{
    uint8_t digests[2][RP_DIGEST_SIZE];
    rp_sha256(homes->data, homes->size, digests[0]);
    rp_sha256(RP_VERSION, strlen(RP_VERSION), digests[1]);
    rp_sha256(digests, sizeof digests, digest);
}

static bool is_checked(const struct rp_entry *entry, const struct rp_buffer *homes)
{
    uint8_t digest[RP_DIGEST_SIZE];
    if (entry->homes_digest.size != sizeof digest)
        return false;
    digest_homes(homes, digest);
    return memcmp(entry->homes_digest.data, digest, sizeof digest) == 0;
}

int rp_outgoing_check(struct rp_entry *entry, const struct rp_buffer *homes,
                      uint8_t digest[RP_DIGEST_SIZE], struct rp_error *error)
{
    struct rp_buffer all_homes = {.failed = homes->failed};
    rp_buffer_append(&all_homes, homes->data, homes->size);
    int result = rewrite_pprof(entry->pprof, &(struct rp_buffer){0}, &all_homes, NULL);
    rp_buffer_free(&all_homes);
    if (result == 0) {
        digest_homes(homes, digest);
        entry->homes_digest = (struct rp_bytes){(char *)digest, RP_DIGEST_SIZE};
    }
    return result == -ENOMEM ? rp_fail(error, result, "out of memory") : 0;
}

int rp_outgoing_prepare(struct rp_outgoing *outgoing, struct rp_entry *entry, const char *path,
                        const struct rp_buffer *homes, struct rp_error *error)
{
    struct rp_buffer event = {0}, comments = {0}, *all_homes = &outgoing->homes;
    outgoing->stored_pprof = entry->pprof;
    all_homes->failed = homes->failed;
    rp_buffer_append(all_homes, homes->data, homes->size);
    int result =
        rp_late_events_list(path, entry->event, outgoing->late_index, &event, &comments, error);
    if (result == 0) {
        if (comments.size > 0 || !is_checked(entry, homes))
            result = rewrite_pprof(entry->pprof, &comments, all_homes, &outgoing->pprof);
        result = RP_MIN(result, 0);
        rp_homes_hide_in_text(all_homes, event.size ? bytes_of(&event) : entry->event,
                              &outgoing->event);
        if (result == -EFBIG)
            result = rp_fail(error, -EBADMSG, "its profile is too large once inflated");
        else if (result != 0 || all_homes->failed || outgoing->event.failed)
            result = rp_fail(error, -ENOMEM, "out of memory");
    }
    if (result == 0) {
        entry->event = bytes_of(&outgoing->event);
        entry->pprof = outgoing->pprof.size ? bytes_of(&outgoing->pprof) : entry->pprof;
    }
    rp_buffer_free(&event);
    rp_buffer_free(&comments);
    return result;
}

int rp_outgoing_split(struct rp_outgoing *outgoing, const struct rp_protocol_ops *protocol,
                      size_t old_count, rp_buffers *parts, struct rp_error *error)
{
    if (outgoing->pprof.size == 0)
        return protocol->split(outgoing->stored_pprof, old_count, parts, error);
    /*
     * The homes that the profile itself shows go first, since splitting masks the numbers in
     * labels, after which a home may not be recognized. 0.1.0 made its parts with them all in
     * place.
     */
    struct rp_buffer none = {0}, own_homes = {0}, whole = {0};
    int hidden =
        old_count > 0 ? 0 : rewrite_pprof(outgoing->stored_pprof, &none, &own_homes, &whole);
    int result = hidden < 0 ? 0
                            : protocol->split(hidden ? bytes_of(&whole) : outgoing->stored_pprof,
                                              old_count, parts, error);
    for (size_t i = 0; result == 0 && hidden >= 0 && i < parts->count; i++) {
        struct rp_buffer part = {0};
        hidden = rewrite_pprof(bytes_of(&parts->items[i]), &none, &outgoing->homes, &part);
        rp_buffer_free(hidden > 0 ? &parts->items[i] : &part);
        if (hidden > 0)
            parts->items[i] = part;
    }
    if (hidden < 0 || own_homes.failed || outgoing->homes.failed)
        result = rp_fail(error, -ENOMEM, "out of memory");
    rp_buffer_free(&own_homes);
    rp_buffer_free(&whole);
    return result;
}

void rp_outgoing_free(struct rp_outgoing *outgoing)
{
    rp_buffer_free(&outgoing->event);
    rp_buffer_free(&outgoing->pprof);
    rp_buffer_free(&outgoing->homes);
}
