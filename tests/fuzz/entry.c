/*
 * An outbox entry on its way to each protocol, and the other small inputs of the service. The
 * input's first line picks the reader. Digests and checksums are repaired.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/crc32.h"
#include "base/encoding/json.h"
#include "base/file.h"
#include "base/text.h"
#include "base/uuid.h"
#include "sdk/settings/tags.h"
#include "service/notes.h"
#include "service/remote/remote_state.h"
#include "spool/quota.h"
#include "spool/spool.h"
#include "tests/fuzz/support/examples.h"
#include "tools/inputs/input.h"
#include "tools/intake/upload/pyroscope_rules.h"
#include "transport/pyroscope.h"
#include "transport/pyroscope_parts.h"
#include "transport/request.h"
#include "transport/retry.h"
#include "transport/sha256.h"
#include "transport/upload_state.h"

static void require_json(const char *text)
{
    json_t *value;
    REQUIRE(rp_json_parse(text, strlen(text), &value, NULL) == 0);
    json_decref(value);
}

/* Our own intake takes apart what would be sent, and finds the profile in it. */
static void require_sendable(const struct rp_wire_event *wire, enum rp_protocol protocol,
                             struct rp_bytes pprof)
{
    struct rp_buffer sent = {0};
    if (protocol == RP_PROTOCOL_PYROSCOPE) {
        REQUIRE(rp_pyroscope_list_tags(wire->text, &sent, NULL) == 0);
    } else if (rp_protocol_ops(protocol)->multipart) {
        /* Random, as in a request: the fuzzer would learn a fixed one. */
        char boundary[RP_UUID_SIZE], header[96];
        rp_uuid_generate(boundary);
        snprintf(header, sizeof header, "Content-Type: multipart/form-data; boundary=%s\r\n",
                 boundary);
        struct rp_body body = {0};
        require_json(wire->text);
        if (wire->rum_events)
            require_json(wire->rum_events);
        rp_protocol_ops(protocol)->write_body(&sent, boundary, wire, pprof);
        struct rp_http_request request = {.headers = {header, strlen(header)},
                                          .body = bytes_of(&sent)};
        REQUIRE(rp_body_parse(&body, &request, false, NULL) == 0);
        REQUIRE(bytes_equal(body.profile->contents, pprof));
        rp_body_free(&body);
    }
    rp_buffer_free(&sent);
}

static void convert_for_pyroscope(struct rp_bytes pprof)
{
    rp_buffers parts = {0};
    struct rp_error error = {0};
    int result = rp_pyroscope_convert(pprof, 0, &parts, &error);
    if (result != 0)
        require_refusal(result, &error);
    for (size_t i = 0; result == 0 && i < parts.count; i++) {
        struct rp_profile part = {0};
        REQUIRE(rp_profile_parse(&part, parts.items[i].data, parts.items[i].size, NULL) == 0);
        REQUIRE(part.samples.count <= RP_PYROSCOPE_MAX_SAMPLES);
        rp_profile_free(&part);
    }
    rp_buffers_free(&parts);
}

static void read_entry(struct rp_bytes contents)
{
    struct rp_bytes file = bytes_copy(contents);
    if (file.size >= RP_DIGEST_SIZE)
        rp_sha256(file.data, file.size - RP_DIGEST_SIZE,
                  (uint8_t *)file.data + file.size - RP_DIGEST_SIZE);
    struct rp_entry entry;
    struct rp_error error = {0};
    int decoded = rp_entry_decode(file, "the input", rp_sha256, &entry, &error);
    if (decoded == 0)
        convert_for_pyroscope(entry.pprof);
    else
        require_refusal(decoded, &error);
    for (enum rp_protocol protocol = 0; decoded == 0 && protocol < RP_PROTOCOL_COUNT; protocol++) {
        struct rp_wire_event wire;
        int result = rp_event_translate(entry.event, protocol, &wire, &error);
        if (result != 0) {
            require_refusal(result, &error);
            continue;
        }
        require_sendable(&wire, protocol, entry.pprof);
        rp_wire_event_free(&wire);
    }
    free((void *)file.data);
}

/* An event, a line's end and a profile, either of which can change its size. */
static void read_sections(struct rp_bytes contents)
{
    struct rp_entry entry = {.event = bytes_take_until(&contents, "\n")};
    struct rp_buffer file = {0};
    entry.pprof = contents;
    rp_entry_encode(&entry, rp_sha256, &file);
    read_entry(bytes_of(&file));
    rp_buffer_free(&file);
}

static const char *spool_with(const char *name, struct rp_bytes contents)
{
    char path[PATH_MAX];
    REQUIRE(rp_spool_prepare(fuzz_folder(), NULL) == 0);
    REQUIRE(rp_spool_join(path, fuzz_folder(), name) == 0);
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    REQUIRE(rp_file_write_all(fd, contents.data, contents.size) == 0);
    REQUIRE(ftruncate(fd, (off_t)contents.size) == 0 && close(fd) == 0);
    return fuzz_folder();
}

/* One page, on which a host then acts. */
static void read_ledger(struct rp_bytes contents)
{
    static struct rp_ledger ledger;
    static struct rp_quota quota;
    size_t summed = offsetof(struct rp_ledger_page, version);
    memset(ledger.bytes, 0, sizeof ledger.bytes);
    memcpy(ledger.bytes, contents.data, RP_MIN(contents.size, sizeof ledger.bytes));
    ledger.page.checksum = rp_crc32(ledger.bytes + summed, sizeof ledger.bytes - summed);
    spool_with(RP_OUTBOX_FOLDER "/4000000000000000000-0.entry", contents);
    int spool = open(
        spool_with(RP_LEDGER_FILE, (struct rp_bytes){(char *)ledger.bytes, sizeof ledger.bytes}),
        O_RDONLY | O_DIRECTORY);
    quota = (struct rp_quota){.added_bytes = 4096};
    int result = rp_quota_enforce(&quota, spool, RP_QUOTA_FEW_STEPS);
    REQUIRE(result == -ENOTSUP || (result >= 0 && rp_ledger_peek(&ledger, spool) == 0));
    REQUIRE(quota.dropped_over_age == 0); /* the entry is of the year 2096 */
    close(spool);
}

#define REQUIRE_ENDS(text) REQUIRE(memchr(text, 0, sizeof(text)))

static void read_uploads(struct rp_bytes contents)
{
    struct rp_upload_state state;
    REQUIRE(rp_upload_state_read(spool_with(RP_UPLOAD_STATE_FILE, contents), &state, NULL) !=
            -ENOMEM);
    REQUIRE_ENDS(state.destination);
    REQUIRE_ENDS(state.last_error);
    REQUIRE_ENDS(state.resume_after);
    int64_t wait_ns = rp_retry_delay_ns(state.failures, RP_RETRY_FIRST_DELAY_NS, UINT64_MAX);
    REQUIRE(wait_ns >= 0 && wait_ns <= RP_RETRY_MAX_DELAY_NS);
    wait_ns = rp_retry_remaining_ns(state.last_error_epoch_ns, state.retry_after_ns, RP_SECOND);
    REQUIRE(wait_ns <= RP_MAX(state.retry_after_ns, 0));
}

static void read_notes(struct rp_bytes contents)
{
    static struct rp_notes notes;
    notes.count = 0;
    rp_notes_read(&notes, spool_with(RP_NOTES_FILE, contents));
    rp_notes_add(&notes, "No timers.", RP_SECOND);
    REQUIRE(notes.count <= RP_COUNT(notes.items));
    for (size_t i = 0; i < notes.count; i++)
        REQUIRE(rp_text_is_utf8(notes.items[i].text, strlen(notes.items[i].text)));
}

static void read_remote_state(struct rp_bytes contents)
{
    struct rp_remote_state state;
    REQUIRE(rp_remote_state_read(spool_with(RP_REMOTE_STATE_FILE, contents), &state, NULL) !=
            -ENOMEM);
    REQUIRE_ENDS(state.url);
    REQUIRE_ENDS(state.last_failure.reason);
}

/* Retry-After, a line's end, and Date. */
static void read_retry_after(struct rp_bytes contents)
{
    struct rp_bytes first = bytes_take_until(&contents, "\n");
    char *value = strndup(first.data, first.size), *date = strndup(contents.data, contents.size);
    REQUIRE(value && date);
    struct rp_outcome outcome = {
        .status = 429,
        .retry_after_s = rp_retry_after_parse(value, date, 1700000000),
    };
    int64_t wait_ns = rp_retry_after_ns(&outcome);
    REQUIRE(outcome.retry_after_s >= 0 && wait_ns >= 0 && wait_ns <= RP_RETRY_AFTER_MAX_NS);
    free(value);
    free(date);
}

static void read_tags(struct rp_bytes contents)
{
    char *list = strndup(contents.data, contents.size), repaired[32] = "key:";
    rp_tags tags = {0};
    size_t length = 0;
    REQUIRE(list);
    rp_tag_repair(repaired + 4, sizeof repaired - 4, list);
    REQUIRE(!repaired[4] || rp_tags_add(&tags, repaired, strlen(repaired), NULL) == 0);
    for (const char *tag = list; rp_tags_next(list, &tag, &length);)
        REQUIRE(rp_tags_add(&tags, tag, length, NULL) != -ENOMEM);
    REQUIRE(tags.count <= RP_MAX_TAGS);
    for (size_t i = 0; i < tags.count; i++)
        REQUIRE(strlen(tags.items[i]) <= RP_MAX_TAG_BYTES && !strpbrk(tags.items[i], ", \r\n"));
    rp_tags_free(&tags);
    free(list);
}

static const struct reader {
    const char *name;
    void (*read)(struct rp_bytes contents);
    const char *stored; /* its seeds */
} readers[] = {
    {"entry", read_entry, RELEASES "spool/outbox/*"},
    {"sections", read_sections, NULL},
    {"ledger", read_ledger, RELEASES "spool/" RP_LEDGER_FILE},
    {"uploads", read_uploads, RELEASES "spool/" RP_UPLOAD_STATE_FILE},
    {"notes", read_notes, RELEASES "spool/" RP_NOTES_FILE},
    {"remote", read_remote_state, RELEASES "spool/" RP_REMOTE_STATE_FILE},
    {"retry", read_retry_after, NULL},
    {"tags", read_tags, NULL},
};

void fuzz_one(struct rp_bytes input)
{
    struct rp_bytes name = bytes_take_until(&input, "\n");
    for (const struct reader *reader = readers; reader < readers + RP_COUNT(readers); reader++)
        if (bytes_equal(name, (struct rp_bytes){reader->name, strlen(reader->name)}))
            reader->read(input);
}

static const struct reader *seeded;

static void seed_stored(struct rp_bytes file)
{
    struct rp_buffer seed = {0};
    rp_buffer_printf(&seed, "%s\n", seeded->name);
    rp_buffer_append(&seed, file.data,
                     seeded->read == read_ledger ? sizeof(struct rp_ledger_page) : file.size);
    fuzz_seed(bytes_of(&seed));
    rp_buffer_free(&seed);
}

void fuzz_make_seeds(void)
{
    for (seeded = readers; seeded < readers + RP_COUNT(readers); seeded++)
        REQUIRE(!seeded->stored || fuzz_for_files(seeded->stored, seed_stored) > 0);
    struct rp_input example = {0};
    struct rp_buffer seed = {0};
    REQUIRE(rp_input_parse(&example, example_entry_file(), "the example", NULL) == 0);
    rp_buffer_printf(&seed, "sections\n%.*s\n", (int)example.entry.event.size,
                     example.entry.event.data);
    rp_buffer_append(&seed, "-", 1);
    fuzz_seed(bytes_of(&seed));
    seed.size--;
    rp_buffer_append(&seed, example.pprof.data, example.pprof.size);
    fuzz_seed(bytes_of(&seed));
    rp_buffer_free(&seed);
    rp_input_free(&example);
    fuzz_seed(LITERAL("retry\n120"));
    fuzz_seed(LITERAL("retry\nWed, 21 Oct 2026 07:28:00 GMT\nWed, 21 Oct 2026 07:27:00 GMT"));
    fuzz_seed(LITERAL("tags\nservice:shop, env:caf\xc3\xa9,runtime-id:1"));
}

/* A ledger's numbers are whole words, among many that do not matter. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    const size_t start = strlen("ledger\n"), first = offsetof(struct rp_ledger_page, size_limit);
    enum { WORDS = 36 };
    uint64_t random = seed, number = fuzz_number(&random);
    size_t at = start + first + seed / 2 % WORDS * sizeof number;
    if (seed % 2 || at + sizeof number > size || memcmp(data, "ledger\n", start) != 0)
        return fuzz_mutate_text(data, size, max_size, random);
    memcpy(data + at, &number, sizeof number);
    return size;
}
