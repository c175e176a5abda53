#include "spool/format/entry.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define MAGIC_SIZE (sizeof RP_ENTRY_MAGIC - 1)
#define NUMBER_SIZE ((size_t)4)
#define HEADER_SIZE (MAGIC_SIZE + NUMBER_SIZE)

/* Stored numbers. A reader skips the sections that it does not know. */
enum section {
    SECTION_KEY = 1,
    SECTION_EVENT = 2,
    SECTION_PPROF = 3,
    SECTION_HOMES = 4,
    SECTION_LIMIT
};

static void put_number(struct rp_buffer *out, uint32_t number)
{
    const uint8_t bytes[NUMBER_SIZE] = {(uint8_t)number, (uint8_t)(number >> 8),
                                        (uint8_t)(number >> 16), (uint8_t)(number >> 24)};
    rp_buffer_append(out, bytes, sizeof bytes);
}

static uint32_t get_number(const char *at)
{
    const uint8_t *bytes = (const uint8_t *)at;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void put_section(struct rp_buffer *out, enum section type, const void *bytes, size_t size)
{
    put_number(out, type);
    put_number(out, (uint32_t)size);
    rp_buffer_append(out, bytes, size);
}

void rp_entry_encode(const struct rp_entry *entry, rp_digest_function *digest,
                     struct rp_buffer *out)
{
    size_t start = out->size;
    rp_buffer_append(out, RP_ENTRY_MAGIC, MAGIC_SIZE);
    put_number(out, RP_ENTRY_VERSION);
    put_section(out, SECTION_KEY, entry->key, sizeof entry->key);
    put_section(out, SECTION_EVENT, entry->event.data, entry->event.size);
    if (entry->homes_digest.size > 0)
        put_section(out, SECTION_HOMES, entry->homes_digest.data, entry->homes_digest.size);
    put_section(out, SECTION_PPROF, entry->pprof.data, entry->pprof.size);
    if (out->failed)
        return;
    uint8_t checksum[RP_DIGEST_SIZE];
    digest(out->data + start, out->size - start, checksum);
    rp_buffer_append(out, checksum, sizeof checksum);
}

static bool read_sections(const char *next, const char *end, struct rp_entry *entry)
{
    struct rp_bytes sections[SECTION_LIMIT] = {{0}};
    while (next < end) {
        if ((size_t)(end - next) < 2 * NUMBER_SIZE)
            return false;
        uint32_t type = get_number(next), size = get_number(next + NUMBER_SIZE);
        next += 2 * NUMBER_SIZE;
        if (size > (size_t)(end - next))
            return false;
        if (type < SECTION_LIMIT)
            sections[type] = (struct rp_bytes){next, size};
        next += size;
    }
    if (sections[SECTION_KEY].size != RP_DIGEST_SIZE)
        return false;
    memcpy(entry->key, sections[SECTION_KEY].data, RP_DIGEST_SIZE);
    entry->event = sections[SECTION_EVENT];
    entry->pprof = sections[SECTION_PPROF];
    entry->homes_digest = sections[SECTION_HOMES];
    return entry->event.size > 0 && entry->pprof.size > 0;
}

int rp_entry_decode(struct rp_bytes file, const char *name, rp_digest_function *digest,
                    struct rp_entry *entry, struct rp_error *error)
{
    if (file.size == 0)
        return rp_fail(error, -EBADMSG, "%s is empty", name);
    if (memcmp(file.data, RP_ENTRY_MAGIC, RP_MIN(file.size, MAGIC_SIZE)) != 0)
        return rp_fail(error, -EBADMSG, "%s is not a rumprof outbox entry", name);
    if (file.size < HEADER_SIZE + RP_DIGEST_SIZE)
        return rp_fail(error, -EBADMSG, "%s is cut short", name);
    uint32_t version = get_number(file.data + MAGIC_SIZE);
    if (version > RP_ENTRY_VERSION)
        return rp_fail(error, -ENOTSUP,
                       "%s has format version %" PRIu32 ", which needs a newer rumprof", name,
                       version);
    size_t covered = file.size - RP_DIGEST_SIZE;
    uint8_t checksum[RP_DIGEST_SIZE];
    digest(file.data, covered, checksum);
    if (memcmp(checksum, file.data + covered, sizeof checksum) != 0)
        return rp_fail(error, -EBADMSG, "%s is damaged: its SHA-256 does not match", name);
    if (!read_sections(file.data + HEADER_SIZE, file.data + covered, entry))
        return rp_fail(error, -EBADMSG, "%s has a malformed or missing section", name);
    return 0;
}

int rp_entry_read(const char *path, rp_digest_function *digest, struct rp_buffer *contents,
                  struct rp_entry *entry, struct rp_error *error)
{
    int result = rp_file_read(path, RP_ENTRY_MAX_SIZE, contents, error);
    if (result != 0)
        return result == -EFBIG ? -EBADMSG : result;
    return rp_entry_decode((struct rp_bytes){contents->data, contents->size}, path, digest, entry,
                           error);
}

static bool is_stored(const char *path, rp_digest_function *digest)
{
    struct rp_buffer contents = {0};
    struct rp_entry entry;
    bool stored = rp_entry_read(path, digest, &contents, &entry, NULL) == 0;
    rp_buffer_free(&contents);
    return stored;
}

static void locate(char path[PATH_MAX], const char *outbox, int64_t start_epoch_ns,
                   const struct rp_entry *entry)
{
    char key[RP_KEY_TEXT_SIZE];
    rp_entry_key_text(entry, key);
    snprintf(path, PATH_MAX, "%s/%019" PRId64 "-%s" RP_ENTRY_SUFFIX, outbox, start_epoch_ns, key);
}

void rp_entry_remove(const char *outbox, int64_t start_epoch_ns, const struct rp_entry *entry)
{
    char path[PATH_MAX];
    locate(path, outbox, start_epoch_ns, entry);
    unlink(path);
}

int rp_entry_store(const char *outbox, int64_t start_epoch_ns, const struct rp_entry *entry,
                   rp_digest_function *digest, struct rp_error *error)
{
    char path[PATH_MAX];
    locate(path, outbox, start_epoch_ns, entry);
    /* The first export is the better one: a power cut may have shortened the window since. */
    if (is_stored(path, digest))
        return rp_file_sync_parent(path, error);

    struct rp_buffer file = {0};
    rp_entry_encode(entry, digest, &file);
    int result = file.failed ? rp_fail(error, -ENOMEM, "out of memory while writing %s", path)
                             : rp_file_replace(path, file.data, file.size, 0600, error);
    rp_buffer_free(&file);
    return result;
}

void rp_entry_key_text(const struct rp_entry *entry, char text[RP_KEY_TEXT_SIZE])
{
    for (size_t i = 0; i < RP_DIGEST_SIZE; i++)
        snprintf(text + 2 * i, 3, "%02x", entry->key[i]);
}
