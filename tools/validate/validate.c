#include "tools/validate/validate.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/gzip.h"
#include "exporter/comments.h"
#include "proto/sample_types.h"
#include "tools/validate/subject.h"

static bool inflate(struct rp_bytes pprof, struct rp_buffer *inflated, struct rp_findings *findings)
{
    int result = rp_gzip_inflate(pprof.data, pprof.size, RP_PROFILE_MAX_SIZE, inflated);
    if (result == -EFBIG)
        rp_findings_add(findings, RP_RULE_PROFILE_TOO_LARGE,
                        RP_FIGURES({"limit", RP_PROFILE_MAX_SIZE}),
                        "It is larger than %zu MiB once inflated.", RP_PROFILE_MAX_SIZE / RP_MIB);
    else if (result == -EBADMSG)
        rp_findings_add(findings, RP_RULE_GZIP_DAMAGED, RP_FIGURES({"size", (int64_t)pprof.size}),
                        "Its gzip stream is damaged or cut short.");
    else
        findings->failed |= result < 0;
    return result == 0;
}

static bool parse_plain(const void *bytes, size_t size, struct rp_profile *profile,
                        struct rp_findings *findings)
{
    if (size == 0) {
        rp_findings_add(findings, RP_RULE_PROFILE_EMPTY, NULL, "The profile has no bytes.");
        return false;
    }
    if (!rp_check_structure(bytes, size, findings))
        return false;
    struct rp_error error;
    int result = rp_profile_parse(profile, bytes, size, &error);
    if (result == -ENOMEM)
        findings->failed = true;
    else if (result < 0)
        rp_findings_add(findings,
                        result == -EFBIG ? RP_RULE_PROFILE_TOO_LARGE : RP_RULE_PROTOBUF_DAMAGED,
                        NULL, "It cannot be read: %s.", error.message);
    return result == 0;
}

static bool parse(struct rp_bytes pprof, struct rp_profile *profile, struct rp_findings *findings)
{
    if (!rp_gzip_detect(pprof.data, pprof.size))
        return parse_plain(pprof.data, pprof.size, profile, findings);
    struct rp_buffer inflated = {0};
    bool parsed = inflate(pprof, &inflated, findings) &&
                  parse_plain(inflated.data, inflated.size, profile, findings);
    rp_buffer_free(&inflated);
    return parsed;
}

static bool counts_ticks(const struct rp_profile *profile, int index)
{
    bool are_periods = profile->period > 1, are_equal = profile->samples.count > 1;
    for (size_t i = 0; i < profile->samples.count && (are_periods || are_equal); i++) {
        int64_t value = rp_profile_values(profile, i)[index];
        are_periods = are_periods && value % profile->period == 0;
        are_equal = are_equal && value == rp_profile_values(profile, 0)[index];
    }
    return are_periods || (are_equal && profile->period <= 0);
}

static struct rp_time_column find_column(const struct rp_subject *subject,
                                         enum rp_sample_type_id id)
{
    const struct rp_profile *profile = subject->profile;
    const char *name = rp_sample_types[id].name;
    struct rp_time_column column = {.index = rp_sample_type_index(profile, id)};
    if (column.index < 0 || strcmp(rp_sample_types[id].unit, RP_UNIT_NANOSECONDS) != 0)
        return (struct rp_time_column){.index = -1};
    const char *unit = rp_profile_string(profile, profile->types.items[column.index].unit);
    column.unit_ns = rp_unit_ns(unit);
    if (column.unit_ns == 0) {
        /* Under the alias, some tools count samples or cycles. */
        if (rp_profile_find_type(profile, name) >= 0)
            rp_findings_add(subject->findings, RP_RULE_TIME_UNIT_UNKNOWN, NULL,
                            "The unit of %s is \"%s\", which is not a time.", name, unit);
        return (struct rp_time_column){.index = -1};
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        column.total_ns = rp_value_add(column.total_ns, rp_sample_ns(subject, &column, i));
    column.is_nominal = !subject->is_rumprof && counts_ticks(profile, column.index);
    return column;
}

static void measure_subject(struct rp_subject *subject)
{
    const struct rp_profile *profile = subject->profile;
    size_t cursor = 0;
    subject->is_rumprof = rp_next_comment(profile, RP_COMMENT_PROCESS, &cursor) ||
                          rp_profile_total(profile, "windows") > 0;
    struct rp_time_column columns[RP_SAMPLE_TYPE_COUNT];
    for (int id = 0; id < RP_SAMPLE_TYPE_COUNT; id++)
        columns[id] = find_column(subject, id);
    subject->wall = columns[RP_SAMPLE_WALL];
    subject->cpu = columns[RP_SAMPLE_CPU];
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t end_ns = profile->samples.items[i].end_epoch_ns;
        if (end_ns > 0 && (subject->first_sample_ns == 0 || end_ns < subject->first_sample_ns))
            subject->first_sample_ns = end_ns;
        subject->last_sample_ns = RP_MAX(subject->last_sample_ns, end_ns);
    }
}

static bool check_window(const struct rp_subject *subject)
{
    int64_t start_ns = subject->profile->start_epoch_ns;
    int64_t duration_ns = subject->profile->duration_ns;
    bool is_valid = start_ns >= 0 && duration_ns >= 0 && duration_ns <= INT64_MAX - start_ns;
    if (!is_valid)
        rp_findings_add(subject->findings, RP_RULE_WINDOW_INVALID,
                        RP_FIGURES({"start_ns", start_ns}, {"duration_ns", duration_ns}),
                        "time_nanos is %" PRId64 ", and duration_nanos %" PRId64 ".", start_ns,
                        duration_ns);
    return is_valid;
}

int rp_validate(const struct rp_validation_input *input, struct rp_validation *validation,
                struct rp_profile *parsed)
{
    struct rp_profile own = {0}, *profile = parsed ? parsed : &own;
    struct rp_subject subject = {.profile = profile, .findings = &validation->findings};
    validation->wall_ns = validation->cpu_ns = -1;
    validation->is_readable = parse(input->pprof, profile, subject.findings);
    if (validation->is_readable) {
        measure_subject(&subject);
        validation->samples = (int64_t)profile->samples.count;
        validation->wall_ns = subject.wall.index < 0 ? -1 : subject.wall.total_ns;
        validation->cpu_ns = subject.cpu.index < 0 ? -1 : subject.cpu.total_ns;
    }
    if (validation->is_readable && check_window(&subject)) {
        rp_check_event(&subject, input);
        rp_check_threads(&subject);
        rp_check_totals(&subject);
        rp_describe_window(&subject, &validation->window);
    }
    json_decref(subject.event_tags);
    rp_profile_free(&own);
    return validation->findings.failed ? -ENOMEM : 0;
}

void rp_validation_free(struct rp_validation *validation)
{
    rp_findings_free(&validation->findings);
    *validation = (struct rp_validation){0};
}
