/*
 * An outbox entry is one upload, in no protocol's terms; docs/reference/formats.md gives the bytes.
 * The service's export thread stores entries, and its upload thread and the tools read them.
 */
#ifndef RP_SPOOL_FORMAT_ENTRY_H
#define RP_SPOOL_FORMAT_ENTRY_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define RP_ENTRY_MAGIC "RPOUTBOX"
#define RP_ENTRY_VERSION 1
#define RP_ENTRY_SUFFIX ".entry"
#define RP_ENTRY_MAX_SIZE (32 * RP_MIB)
#define RP_DIGEST_SIZE 32
#define RP_KEY_TEXT_SIZE (2 * RP_DIGEST_SIZE + 1)

/* SHA-256. The caller brings it, since a profiled process links this folder and no cryptography. */
typedef void rp_digest_function(const void *bytes, size_t size, uint8_t digest[RP_DIGEST_SIZE]);

struct rp_bytes {
    const char *data;
    size_t size;
};

struct rp_entry {
    uint8_t key[RP_DIGEST_SIZE]; /* for idempotency: the same whenever these windows are exported */
    struct rp_bytes event;       /* JSON, as exporter/exporter.h describes it */
    struct rp_bytes pprof;       /* gzip */
    struct rp_bytes homes_digest; /* of homes that the profile is known not to show; or empty */
};

void rp_entry_encode(const struct rp_entry *entry, rp_digest_function *digest,
                     struct rp_buffer *out);

/*
 * The entry points into `file`; `name` is for messages. -EBADMSG: it is damaged or is no entry.
 * -ENOTSUP: a newer rumprof wrote it.
 */
int rp_entry_decode(struct rp_bytes file, const char *name, rp_digest_function *digest,
                    struct rp_entry *entry, struct rp_error *error);

/* Appends the file to `contents`, and decodes it. A file past the size limit is -EBADMSG. */
int rp_entry_read(const char *path, rp_digest_function *digest, struct rp_buffer *contents,
                  struct rp_entry *entry, struct rp_error *error);

/* Makes the entry durable, under a name that sorts by age. A sound one of that name is kept. */
int rp_entry_store(const char *outbox, int64_t start_epoch_ns, const struct rp_entry *entry,
                   rp_digest_function *digest, struct rp_error *error);

/* Undoes that. Needs only the entry's key. */
void rp_entry_remove(const char *outbox, int64_t start_epoch_ns, const struct rp_entry *entry);

/* In lower-case hex. */
void rp_entry_key_text(const struct rp_entry *entry, char text[RP_KEY_TEXT_SIZE]);

#endif
