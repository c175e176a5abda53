/*
 * A profile from any tool, through its reader, the validator, merging, splitting and the reports.
 * The input is event.json, a NUL, rum-mobile-events.json, a NUL, and the pprof.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "base/random.h"
#include "proto/fields.h"
#include "tests/fuzz/support/examples.h"
#include "tests/fuzz/support/profiles.h"
#include "tools/inputs/input.h"
#include "tools/report/folded.h"
#include "tools/report/summary.h"
#include "tools/report/tally_json.h"
#include "tools/send/fresh.h"
#include "tools/viewer/profile_json.h"
#include "tools/why/explain.h"

static struct rp_bytes take_text(struct rp_bytes *rest)
{
    struct rp_bytes text = bytes_take(rest, strnlen(rest->data, rest->size));
    bytes_take(rest, 1);
    return text;
}

/* Its sums may saturate. */
static bool is_near_limit(const struct rp_profile *profile, int type)
{
    __int128 magnitude = 0;
    for (size_t i = 0; type >= 0 && i < profile->samples.count; i++) {
        __int128 value = rp_profile_values(profile, i)[type];
        magnitude += value < 0 ? -value : value;
    }
    return magnitude > INT64_MAX / 2;
}

static void require_merged(const struct rp_profile *profile)
{
    struct rp_profile twice = {0};
    int result = 0;
    for (int i = 0; i < 2 && result == 0; i++)
        result = rp_export_merge(&twice, profile, NULL, NULL);
    REQUIRE(result != -ENOMEM);
    for (size_t i = 0; result == 0 && i < profile->types.count; i++) {
        const char *name = rp_profile_string(profile, profile->types.items[i].type);
        int type = rp_profile_find_type(profile, name);
        REQUIRE(is_near_limit(profile, type) ||
                exact_sum(&twice, rp_profile_find_type(&twice, name)) ==
                    2 * exact_sum(profile, type));
    }
    rp_profile_free(&twice);
}

static void require_split(const struct rp_profile *profile, size_t max_size)
{
    rp_buffers parts = {0};
    struct rp_error error = {0};
    int result = rp_export_encode(profile, max_size, &parts, &error);
    __int128 sum = 0;
    int type = profile->types.count > 0 ? 0 : -1;
    for (size_t i = 0; result == 0 && i < parts.count; i++) {
        struct rp_profile part = {0};
        REQUIRE(parts.items[i].size <= max_size);
        REQUIRE(rp_profile_parse(&part, parts.items[i].data, parts.items[i].size, NULL) == 0);
        sum += exact_sum(&part, type);
        rp_profile_free(&part);
    }
    if (result == 0)
        REQUIRE(is_near_limit(profile, type) || sum == exact_sum(profile, type));
    else
        require_refusal(result, &error);
    rp_buffers_free(&parts);
}

static void require_reports(const struct rp_profile *profile)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    int type = rp_tally_default_type(profile);
    REQUIRE(stream && rp_report_summary(stream, profile) == 0);
    struct rp_tally tally = {.by_line = profile->samples.count % 2,
                             .callee = profile->samples.count % 3 ? NULL : "main"};
    REQUIRE(rp_tally_by_type(&tally, profile, type) == 0);
    rp_report_tally(stream, &tally, profile, type, 0);
    json_t *members = rp_tally_json(&tally, profile, type);
    REQUIRE(members);
    json_decref(members);
    rp_tally_free(&tally);
    REQUIRE(type < 0 || rp_report_folded(stream, profile, type) == 0);
    struct rp_why why = {0};
    rp_why_add(&why, profile, NULL, 0);
    REQUIRE(rp_why_finish(&why) == 0);
    REQUIRE(rp_why_print(stream, &why, (struct rp_why_selection){0}) == 0);
    REQUIRE(why.events.count == 0 ||
            rp_why_print(stream, &why, (struct rp_why_selection){.event = why.events.items}) == 0);
    rp_why_free(&why);
    REQUIRE(fclose(stream) == 0);
    for (size_t i = 0; i < size; i++)
        REQUIRE((uint8_t)text[i] >= ' ' || text[i] == '\n'); /* a terminal obeys nothing in it */
    free(text);

    struct rp_buffer page = {0};
    json_t *parsed;
    struct rp_functions functions = {0};
    rp_page_append_profile(&page, profile, &functions);
    rp_functions_free(&functions);
    REQUIRE(rp_json_parse(page.data, page.size, &parsed, NULL) == 0);
    json_decref(parsed);
    rp_buffer_free(&page);
}

static void require_freshened(struct rp_bytes pprof, const struct rp_profile *profile)
{
    struct rp_buffer fresh = {0};
    struct rp_profile after = {0};
    if (rp_fresh_pprof(&(struct rp_freshness){86400, {1, 2}}, pprof, &fresh, NULL) == 0 &&
        profile) {
        REQUIRE(rp_profile_parse(&after, fresh.data, fresh.size, NULL) == 0);
        for (size_t i = 0; i < profile->types.count; i++)
            REQUIRE(exact_sum(&after, (int)i) == exact_sum(profile, (int)i));
    }
    rp_profile_free(&after);
    rp_buffer_free(&fresh);
}

void fuzz_one(struct rp_bytes input)
{
    struct rp_bytes event = take_text(&input), rum_events = take_text(&input);
    require_verdict(input, event, rum_events);
    struct rp_profile profile = {0};
    struct rp_error error = {0};
    int result = rp_profile_parse(&profile, input.data, input.size, &error);
    if (result == 0) {
        require_round_trip(&profile);
        require_merged(&profile);
        require_reports(&profile);
        if (input.size % 8 == 0) /* it takes as long as all the rest */
            require_split(&profile, input.size / 3);
    } else {
        require_refusal(result, &error);
    }
    require_freshened(input, result == 0 ? &profile : NULL);
    rp_profile_free(&profile);
}

static void seed_from_file(struct rp_bytes file)
{
    struct rp_input input = {0};
    struct rp_buffer seed = {0};
    REQUIRE(rp_input_parse(&input, file, "the seed", NULL) == 0);
    rp_buffer_append(&seed, input.event.data, input.event.size);
    rp_buffer_append(&seed, "", 1);
    rp_buffer_append(&seed, input.rum_events.data, input.rum_events.size);
    rp_buffer_append(&seed, "", 1);
    rp_buffer_append(&seed, input.pprof.data, input.pprof.size);
    fuzz_seed(bytes_of(&seed));
    rp_buffer_free(&seed);
    rp_input_free(&input);
}

void fuzz_make_seeds(void)
{
    seed_from_file(example_entry_file());
    for_fixture_files("request.http", seed_from_file);
    REQUIRE(fuzz_for_files(RELEASES "run.pprof", seed_from_file) > 0);
}

static size_t count_fields(struct rp_span message)
{
    size_t count = 0;
    for (struct rp_field field; message.at < message.end; count++)
        if (!rp_take_field(&message, &field))
            return 0;
    return count;
}

static void mutate_message(struct rp_span message, struct rp_buffer *out, uint64_t *random);

static void mutate_payload(struct rp_field field, struct rp_buffer *out, uint64_t *random)
{
    struct rp_buffer payload = {0};
    size_t size = rp_span_size(field.payload);
    if (count_fields(field.payload) > 0 && rp_random_next(random) % 8) {
        mutate_message(field.payload, &payload, random);
    } else if (rp_random_next(random) % 4 == 0) {
        /* As many packed numbers as there were. */
        for (uint64_t value; rp_take_varint(&field.payload, &value);) {
            struct rp_buffer one = {0};
            rp_put_number_field(&one, 1, rp_random_next(random) % 2 ? value : fuzz_number(random));
            rp_buffer_append(&payload, one.size ? one.data + 1 : "", one.size ? one.size - 1 : 1);
            rp_buffer_free(&one);
        }
    } else {
        uint8_t *room = (uint8_t *)rp_buffer_reserve(&payload, size + 64);
        REQUIRE(room);
        memcpy(room, field.payload.at, size);
        rp_buffer_commit(&payload, fuzz_mutate_text(room, size, size + 64, rp_random_next(random)));
    }
    rp_put_bytes_field(out, field.number, payload.data, payload.size);
    rp_buffer_free(&payload);
}

/* Drops, repeats or changes one field, and keeps the sizes around it true. */
static void mutate_message(struct rp_span message, struct rp_buffer *out, uint64_t *random)
{
    enum { DROP, REPEAT, RENUMBER, CHOICES = 10 };
    size_t count = count_fields(message), chosen = count ? rp_random_next(random) % count : 0;
    struct rp_field field;
    for (const uint8_t *start = message.at; rp_take_field(&message, &field); start = message.at) {
        bool is_chosen = chosen-- == 0;
        uint64_t choice = rp_random_next(random) % CHOICES;
        int copies = !is_chosen || choice == RENUMBER ? 1 : choice == REPEAT ? 2 : 0;
        for (int i = 0; i < copies; i++)
            rp_buffer_append(out, start, (size_t)(message.at - start));
        if (!is_chosen || choice <= REPEAT)
            continue;
        uint64_t number = fuzz_number(random) % (choice % 2 ? UINT64_MAX : 32);
        if (choice == RENUMBER)
            rp_put_number_field(out, 1 + rp_random_next(random) % 14, number);
        else if (field.type == RP_WIRE_BYTES)
            mutate_payload(field, out, random);
        else
            rp_put_number_field(out, field.number, number);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    uint64_t random = seed;
    struct rp_bytes pprof = {(const char *)data, size};
    take_text(&pprof);
    take_text(&pprof);
    struct rp_span message = {data + size - pprof.size, data + size};
    if (rp_random_next(&random) % 3 == 0 || count_fields(message) == 0)
        return fuzz_mutate_text(data, size, max_size, random);
    struct rp_buffer out = {0};
    rp_buffer_append(&out, data, size - pprof.size);
    mutate_message(message, &out, &random);
    size = RP_MIN(out.size, max_size);
    memcpy(data, bytes_of(&out).data, size);
    rp_buffer_free(&out);
    return size;
}
