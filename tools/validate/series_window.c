#include "tools/validate/series_window.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/crc32.h"
#include "exporter/comments.h"

#define FORMAT_VERSION 1

/* Reads a number from 0 up and the character that must follow it, or returns -1. */
static int64_t take_number(const char **text, char follower)
{
    if (!*text || **text < '0' || **text > '9')
        return -1;
    char *end;
    errno = 0;
    int64_t number = strtoll(*text, &end, 10);
    if (errno != 0 || *end != follower)
        return -1;
    *text = end + (follower != '\0');
    return number;
}

/* False when it is made of several parts, or is a part of a part. */
static bool read_part(const struct rp_profile *profile, struct rp_validated_window *window)
{
    size_t cursor = 0;
    const char *text = rp_next_comment(profile, RP_COMMENT_PART, &cursor);
    if (!text)
        return true;
    window->part_first = take_number(&text, '+');
    window->part_count = take_number(&text, '/');
    window->part_total = take_number(&text, '\0');
    return window->part_first >= 0 && window->part_count > 0 && window->part_total > 0 &&
           !rp_next_comment(profile, RP_COMMENT_PART, &cursor);
}

/* One upload of another tool may hold a CPU and a heap profile, with the same times and tags. */
static void name_kind(const struct rp_profile *profile, struct rp_validated_window *window)
{
    uint32_t digest = 0;
    for (size_t i = 0; i < profile->types.count; i++) {
        const char *type = rp_profile_string(profile, profile->types.items[i].type);
        digest = digest * 31 + rp_crc32(type, strlen(type));
    }
    snprintf(window->kind, sizeof window->kind, "%08x", digest);
}

/* The app may change the offset between two windows, which moves neither of them. */
static void remove_server_offset(const struct rp_profile *profile,
                                 struct rp_validated_window *window)
{
    size_t cursor = 0;
    const char *text = rp_next_comment(profile, RP_COMMENT_SERVER_OFFSET, &cursor);
    int64_t offset_ns = text ? strtoll(text, NULL, 10) : 0;
    offset_ns = RP_MAX(RP_MIN(offset_ns, window->start_epoch_ns), -INT64_MAX);
    window->start_epoch_ns = rp_value_add(window->start_epoch_ns, -offset_ns);
    window->end_epoch_ns = rp_value_add(window->end_epoch_ns, -offset_ns);
}

void rp_describe_window(const struct rp_subject *subject, struct rp_validated_window *window)
{
    const struct rp_profile *profile = subject->profile;
    const char *runtime_id = rp_subject_tag(subject, "runtime-id");
    const char *sequence = rp_subject_tag(subject, "profile_seq");
    bool trusts_profile = subject->is_rumprof || subject->event_end_ns == 0;
    size_t gap = 0, stop = 0;
    *window = (struct rp_validated_window){
        .sequence = take_number(&sequence, '\0'),
        .start_epoch_ns = trusts_profile ? profile->start_epoch_ns : subject->event_start_ns,
        .end_epoch_ns =
            trusts_profile ? profile->start_epoch_ns + profile->duration_ns : subject->event_end_ns,
        .cpu_ns = subject->cpu.total_ns,
        .expected_cpu_ns = rp_expected_cpu_ns(subject),
        .is_rumprof = subject->is_rumprof,
        .explains_gap_before = rp_next_comment(profile, RP_COMMENT_GAP, &gap) != NULL,
        .explains_gap_after = rp_next_comment(profile, RP_COMMENT_STOP, &stop) != NULL,
    };
    remove_server_offset(profile, window);
    bool is_timed = subject->wall.index >= 0 || subject->cpu.index >= 0;
    if (!subject->is_rumprof)
        name_kind(profile, window);
    if (runtime_id && strlen(runtime_id) < sizeof window->runtime_id && is_timed &&
        window->start_epoch_ns > 0 && rp_profile_total(profile, "windows") <= 1 &&
        read_part(profile, window))
        snprintf(window->runtime_id, sizeof window->runtime_id, "%s", runtime_id);
}

#define WINDOW_FORMAT "{s:i, s:s, s:s, s:I, s:I, s:I, s:[I, I, I], s:I, s:I, s:b, s:b, s:b}"

json_t *rp_validated_window_json(const struct rp_validated_window *window)
{
    return json_pack(WINDOW_FORMAT, "version", FORMAT_VERSION, "runtime_id", window->runtime_id,
                     "kind", window->kind, "profile_seq", (json_int_t)window->sequence, "start_ns",
                     (json_int_t)window->start_epoch_ns, "end_ns", (json_int_t)window->end_epoch_ns,
                     "part", (json_int_t)window->part_first, (json_int_t)window->part_count,
                     (json_int_t)window->part_total, "cpu_ns", (json_int_t)window->cpu_ns,
                     "kernel_cpu_ns", (json_int_t)window->expected_cpu_ns, "is_rumprof",
                     window->is_rumprof, "explains_gap_before", window->explains_gap_before,
                     "explains_gap_after", window->explains_gap_after);
}

bool rp_validated_window_load(struct rp_validated_window *window, json_t *json)
{
    const char *runtime_id, *kind;
    _Static_assert(sizeof(json_int_t) == sizeof(int64_t), "numbers are unpacked in place");
    struct rp_validated_window read = {0};
    int version, is_rumprof, before, after;
    *window = (struct rp_validated_window){0};
    if (json_unpack(json, WINDOW_FORMAT, "version", &version, "runtime_id", &runtime_id, "kind",
                    &kind, "profile_seq", &read.sequence, "start_ns", &read.start_epoch_ns,
                    "end_ns", &read.end_epoch_ns, "part", &read.part_first, &read.part_count,
                    &read.part_total, "cpu_ns", &read.cpu_ns, "kernel_cpu_ns",
                    &read.expected_cpu_ns, "is_rumprof", &is_rumprof, "explains_gap_before",
                    &before, "explains_gap_after", &after) != 0 ||
        version != FORMAT_VERSION)
        return false;
    *window = read;
    window->is_rumprof = is_rumprof;
    window->explains_gap_before = before;
    window->explains_gap_after = after;
    snprintf(window->runtime_id, sizeof window->runtime_id, "%s", runtime_id);
    snprintf(window->kind, sizeof window->kind, "%s", kind);
    return true;
}
