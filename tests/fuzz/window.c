/* A window file, through its reader, the accounting and the exporter. Checksums are repaired. */
#include <stdlib.h>
#include <string.h>

#include "base/crc32.h"
#include "base/random.h"
#include "base/worker.h"
#include "exporter/accounting.h"
#include "exporter/views.h"
#include "spool/format/window_format.h"
#include "tests/fuzz/support/examples.h"
#include "tests/fuzz/support/profiles.h"
#include "transport/wire_event.h"

enum { HEAD_SIZE = 3, CHECKSUM_SIZE = 4, MAX_NUMBER_SIZE = 10 };

/* With its head and its checksum; 0 when no whole record starts there. */
static size_t record_size(const uint8_t *file, size_t size, size_t at)
{
    if (at + HEAD_SIZE > size)
        return 0;
    size_t whole = HEAD_SIZE + file[at + 1] + 256 * (size_t)file[at + 2] + CHECKSUM_SIZE;
    return at + whole <= size ? whole : 0;
}

static void repair_checksums(uint8_t *file, size_t size)
{
    for (size_t at = RP_WINDOW_HEADER_SIZE, whole; (whole = record_size(file, size, at));) {
        uint32_t sum = rp_crc32(file + at, whole - CHECKSUM_SIZE);
        at += whole;
        memcpy(file + at - CHECKSUM_SIZE, &sum, CHECKSUM_SIZE);
    }
}

static void require_conserved(const struct rp_window *window, const rp_slices *slices)
{
    size_t next = 0;
    for (size_t id = 1; id <= window->threads.count; id++) {
        const struct rp_window_thread *thread = &window->threads.items[id - 1];
        REQUIRE(0 <= thread->start_ns && thread->start_ns <= thread->end_ns);
        REQUIRE(thread->end_ns <= window->duration_ns);
        int64_t wall_ns = 0, cpu_ns = 0;
        for (; next < slices->count && slices->items[next].thread == id; next++) {
            const struct rp_slice *slice = &slices->items[next];
            REQUIRE(slice->wall_ns >= 0 && slice->cpu_ns >= 0);
            REQUIRE(slice->end_ns >= 0 && slice->end_ns <= thread->end_ns);
            wall_ns += slice->wall_ns;
            cpu_ns += slice->cpu_ns;
        }
        bool is_ours = rp_is_service_thread(thread->name);
        REQUIRE(wall_ns == (is_ours ? 0 : thread->end_ns - thread->start_ns));
        REQUIRE(cpu_ns == (is_ours ? 0 : thread->cpu_ns));
    }
    for (; next < slices->count; next++)
        REQUIRE(slices->items[next].thread == 0 && slices->items[next].wall_ns == 0);
}

static void require_exported(struct rp_window *window, const rp_slices *slices)
{
    __int128 wall_ns = 0, cpu_ns = 0;
    for (size_t i = 0; i < slices->count; i++) {
        wall_ns += slices->items[i].wall_ns;
        cpu_ns += window->begin.records_cpu_time ? slices->items[i].cpu_ns : 0;
    }
    struct rp_export export = {0};
    export_without_files(window, 1, &export);
    const struct rp_profile *profile = &export.profile;
    REQUIRE(exact_sum(profile, rp_profile_find_type(profile, "wall-time")) == wall_ns);
    REQUIRE(exact_sum(profile, rp_profile_find_type(profile, "cpu-time")) == cpu_ns);
    require_round_trip(profile);
    struct rp_wire_event wire = {0};
    REQUIRE(rp_event_translate(bytes_of(&export.event), RP_PROTOCOL_RUM, &wire, NULL) == 0);
    rp_wire_event_free(&wire);
    rp_export_free(&export);

    struct rp_window batch[] = {*window, *window};
    export_without_files(batch, RP_COUNT(batch), &export);
    REQUIRE(exact_sum(profile, rp_profile_find_type(profile, "wall-time")) == 2 * wall_ns);
    rp_export_free(&export);
}

void fuzz_one(struct rp_bytes input)
{
    struct rp_bytes file = bytes_copy(input);
    struct rp_window window = {.file = {.data = (char *)file.data, .size = file.size}};
    struct rp_error error = {0};
    repair_checksums((uint8_t *)window.file.data, file.size);
    int result = rp_window_parse(&window, "the input", &error);
    if (result == 0) {
        rp_slices slices = {0};
        REQUIRE(rp_account(&window, &slices) == 0);
        require_conserved(&window, &slices);
        REQUIRE(rp_assign_views(&window, &slices) >= 0);
        require_conserved(&window, &slices);
        require_exported(&window, &slices);
        free(slices.items);
    } else {
        require_refusal(result, &error);
    }
    rp_window_free(&window);
}

void fuzz_make_seeds(void)
{
    fuzz_seed(example_window());
    REQUIRE(fuzz_for_files(RELEASES "*spool/*/*.window", fuzz_seed) > 0);
}

/* Replaces the number that holds the byte `at` with one of any width. Returns the new size. */
static size_t replace_number(uint8_t *fields, size_t size, size_t at, uint64_t *random)
{
    size_t end = at;
    while (at > 0 && fields[at - 1] >= 128)
        at--;
    while (end < size && fields[end++] >= 128)
        continue;
    uint64_t number = fuzz_number(random);
    uint8_t bytes[MAX_NUMBER_SIZE];
    size_t length = 0;
    for (; length == 0 || number > 0; number >>= 7)
        bytes[length++] = (uint8_t)((number & 127) | (number > 127 ? 128 : 0));
    memmove(fields + at + length, fields + end, size - end);
    memcpy(fields + at, bytes, length);
    return size - (end - at) + length;
}

/* Mostly changes, repeats or drops one record, since a wrong size would hide all that follow. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static uint8_t copy[RP_KIB];
    enum { CHANGE_BYTES, CHANGE_NUMBER, REPEAT, DROP, ANYTHING, CHOICES };
    uint64_t random = seed;
    size_t start = 0, whole = 0, seen = 0;
    for (size_t at = RP_WINDOW_HEADER_SIZE, one; (one = record_size(data, size, at)); at += one)
        if (one < sizeof copy / 2 && rp_random_next(&random) % ++seen == 0)
            start = at, whole = one;
    uint64_t choice = rp_random_next(&random) % CHOICES;
    if (choice == ANYTHING || whole <= HEAD_SIZE + CHECKSUM_SIZE || size + sizeof copy > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    memcpy(copy, data + start, whole);
    size_t fields = whole - HEAD_SIZE - CHECKSUM_SIZE;
    if (choice == CHANGE_BYTES)
        fields = LLVMFuzzerMutate(copy + HEAD_SIZE, fields, fields + 64);
    else if (choice != DROP)
        fields =
            replace_number(copy + HEAD_SIZE, fields, rp_random_next(&random) % fields, &random);
    copy[1] = (uint8_t)fields;
    copy[2] = (uint8_t)(fields >> 8);
    size_t added = choice == DROP ? 0 : HEAD_SIZE + fields + CHECKSUM_SIZE;
    size_t removed = choice == REPEAT ? 0 : whole;
    memmove(data + start + added, data + start + removed, size - start - removed);
    memcpy(data + start, copy, added);
    return size - removed + added;
}
