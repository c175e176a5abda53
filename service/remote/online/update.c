#include "service/remote/update.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "flags/source.h"
#include "spool/files.h"
#include "spool/state_file.h"

#define LOCK_PATIENCE_MS 1000

struct verified {
    const char *bytes;
    size_t signed_size;
    uint64_t version;
};

/* Nothing is parsed before its signature has held. */
static const char *verify(const struct rp_buffer *document, const struct rp_remote_source *source,
                          struct verified *verified, struct rp_error *error)
{
    const char *name = source->server.label;
    struct rp_signature signature;
    struct rp_error cause;
    if (rp_signature_find(document->data, document->size, &signature, &cause) != 0)
        return rp_fail(error, "unsigned", "%s %s", name, cause.message);
    int result = rp_signature_verify(&signature, document->data, &source->keys);
    if (result == -EACCES)
        return rp_fail(error, "altered",
                       "%s was altered after it was signed (line endings count too), or its key "
                       "is not in %s",
                       name, source->key_file);
    struct rp_flag_layer layer;
    if (result == 0)
        result = rp_remote_parse(document->data, document->size, name,
                                 &(struct rp_remote_target){0}, &layer, NULL, error);
    if (result == -ENOMEM)
        return rp_fail(error, "local", "out of memory");
    if (result != 0)
        return "invalid";
    *verified = (struct verified){document->data, signature.signed_size, layer.version};
    return NULL;
}

/*
 * A stored document is its own replay guard, and binds for as long as its key is trusted. So
 * removing a stolen key also undoes the highest version that the thief could sign.
 * -ENOENT when there is no file. One that is damaged leaves `current` at version 0.
 */
static int read_stored(const char *spool, const char *name, const struct rp_remote_source *source,
                       struct rp_buffer *stored, struct verified *current, struct rp_error *error)
{
    int result = rp_state_file_read(spool, name, RP_SIGNED_MAX_SIZE, stored, error);
    if (result != 0)
        return result == -EBADMSG || result == -EFBIG ? 0 : result;
    const char *reason = verify(stored, source, current, error);
    return reason && strcmp(reason, "local") == 0 ? -ENOMEM : 0;
}

static bool says_the_same(const struct verified *one, const struct verified *other)
{
    return one->version == other->version && one->signed_size == other->signed_size &&
           memcmp(one->bytes, other->bytes, one->signed_size) == 0;
}

static bool is_stored(const char *spool, const char *name, const struct rp_buffer *document)
{
    struct rp_buffer stored = {0};
    bool is_same =
        document->size > 0 && rp_state_file_read(spool, name, document->size, &stored, NULL) == 0 &&
        stored.size == document->size && memcmp(stored.data, document->data, stored.size) == 0;
    rp_buffer_free(&stored);
    return is_same;
}

static int store(const char *spool, const char *name, const struct rp_buffer *document,
                 struct rp_error *error)
{
    return is_stored(spool, name, document)
               ? 0
               : rp_state_file_replace(spool, name, document->data, document->size, true, error);
}

/* Of the stored document, its copy and the fetched one, the newest ends up in both files. */
static const char *replace(const char *spool, const struct rp_remote_source *source,
                           const struct rp_buffer *document, const struct verified *fetched,
                           uint64_t *new_version, struct rp_error *error)
{
    struct rp_buffer first = {0}, second = {0};
    struct verified current = {.bytes = ""}, copy = {.bytes = ""};
    int result = read_stored(spool, RP_REMOTE_PLIST, source, &first, &current, error);
    /* To delete the document is to start anew, so its copy then binds no more. */
    if (result == 0)
        result = read_stored(spool, RP_REMOTE_COPY, source, &second, &copy, error);
    const struct verified *guard = copy.version > current.version ? &copy : &current;
    bool is_taken = fetched->version > guard->version || says_the_same(fetched, guard);
    const struct rp_buffer *newest = is_taken ? document : guard == &copy ? &second : &first;
    if (result == 0 || result == -ENOENT)
        result = store(spool, RP_REMOTE_PLIST, newest, error);
    if (result == 0 && is_taken && fetched->version > current.version)
        *new_version = fetched->version;
    if (result == 0)
        result = store(spool, RP_REMOTE_COPY, newest, error);
    rp_buffer_free(&first);
    rp_buffer_free(&second);
    if (result != 0)
        return "local";
    return is_taken ? NULL
                    : rp_fail(error, "stale",
                              "%s is stale: its version, %" PRIu64 ", is not above the %" PRIu64
                              " in force; sign it again with a higher one",
                              source->server.label, fetched->version, guard->version);
}

const char *rp_remote_update(const char *spool, const struct rp_remote_source *source,
                             const struct rp_buffer *document, uint64_t *new_version,
                             struct rp_error *error)
{
    *new_version = 0;
    struct verified fetched = {.bytes = ""};
    const char *reason = verify(document, source, &fetched, error);
    /* The usual case takes no lock. */
    if (reason ||
        (is_stored(spool, RP_REMOTE_PLIST, document) && is_stored(spool, RP_REMOTE_COPY, document)))
        return reason;
    int claim = rp_state_file_lock(spool, RP_REMOTE_PLIST, LOCK_PATIENCE_MS, error);
    if (claim < 0)
        return "local";
    reason = replace(spool, source, document, &fetched, new_version, error);
    rp_spool_release(claim);
    return reason;
}
