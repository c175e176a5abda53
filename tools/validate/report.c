#include "tools/validate/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/encoding/json.h"
#include "base/text.h"

#define FORMAT_VERSION 1

static size_t count_findings(const struct rp_validation_report *report, enum rp_severity severity)
{
    size_t count = rp_findings_count(&report->general, severity);
    for (size_t i = 0; i < report->paths.count; i++)
        count += rp_findings_count(&report->validations[i].findings, severity);
    return count;
}

bool rp_validation_report_passes(const struct rp_validation_report *report)
{
    return count_findings(report, RP_SEVERITY_ERROR) == 0 &&
           (!report->is_strict || count_findings(report, RP_SEVERITY_WARNING) == 0);
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Advice is given once for each rule, so that a folder of like files stays readable. */
static void print_findings(FILE *stream, const struct rp_findings *findings,
                           bool was_advised[RP_RULE_COUNT])
{
    for (enum rp_severity severity = 0; severity < RP_SEVERITY_COUNT; severity++) {
        for (size_t i = 0; i < findings->list.count; i++) {
            const struct rp_finding *finding = &findings->list.items[i];
            const struct rp_rule_info *rule = &rp_rules[finding->rule];
            if (rule->severity != severity)
                continue;
            fprintf(stream, "  %s [%s] ", rp_severity_names[severity], rule->id);
            rp_text_print(stream, finding->message);
            if (finding->count > 1)
                fprintf(stream, " (And %" PRId64 " more.)", finding->count - 1);
            fputc('\n', stream);
            if (!was_advised[finding->rule])
                fprintf(stream, "    %s\n", rule->advice);
            was_advised[finding->rule] = true;
        }
    }
}

static void print_heading(FILE *stream, const char *path, const struct rp_validation *validation)
{
    rp_text_print(stream, path);
    fprintf(stream, ": %s",
            rp_findings_count(&validation->findings, RP_SEVERITY_ERROR)     ? "FAILED"
            : rp_findings_count(&validation->findings, RP_SEVERITY_WARNING) ? "doubtful"
                                                                            : "ok");
    if (validation->is_readable) {
        fprintf(stream, " (%" PRId64 " sample%s", validation->samples,
                plural((size_t)validation->samples));
        if (validation->wall_ns >= 0)
            fprintf(stream, ", wall %s", rp_time_text(validation->wall_ns).text);
        if (validation->cpu_ns >= 0)
            fprintf(stream, ", CPU %s", rp_time_text(validation->cpu_ns).text);
        fputc(')', stream);
    }
    fputc('\n', stream);
}

int rp_validation_report_print(FILE *stream, const struct rp_validation_report *report)
{
    bool was_advised[RP_RULE_COUNT] = {false};
    for (size_t i = 0; i < report->paths.count; i++) {
        print_heading(stream, report->paths.items[i], &report->validations[i]);
        print_findings(stream, &report->validations[i].findings, was_advised);
    }
    if (report->general.list.count > 0)
        fputs("All files: FAILED\n", stream);
    print_findings(stream, &report->general, was_advised);
    size_t errors = count_findings(report, RP_SEVERITY_ERROR);
    size_t warnings = count_findings(report, RP_SEVERITY_WARNING);
    fprintf(stream, "\n%zu file%s, %zu error%s, %zu warning%s", report->paths.count,
            plural(report->paths.count), errors, plural(errors), warnings, plural(warnings));
    if (report->expectation.document)
        fprintf(stream, "; %" PRId64 " of %" PRId64 " expectations held",
                report->expectation.checks_held, report->expectation.checks_made);
    fputc('\n', stream);
    return report->general.failed ? -ENOMEM : 0;
}

static json_t *number_or_null(bool is_known, int64_t number)
{
    return is_known && number >= 0 ? json_integer(number) : json_null();
}

static json_t *describe_file(const char *path, const struct rp_validation *validation)
{
    bool is_known = validation->is_readable;
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "path", rp_json_of_text(path), "samples",
                     number_or_null(is_known, validation->samples), "wall_ns",
                     number_or_null(is_known, validation->wall_ns), "cpu_ns",
                     number_or_null(is_known, validation->cpu_ns), "findings",
                     rp_findings_json(&validation->findings));
}

int rp_validation_report_print_json(FILE *stream, const struct rp_validation_report *report)
{
    const struct rp_expectation *expectation = &report->expectation;
    json_t *all =
        json_pack("{s:i, s:b, s:I, s:I, s:o?, s:o, s:[]}", "version", FORMAT_VERSION, "ok",
                  rp_validation_report_passes(report), "errors",
                  (json_int_t)count_findings(report, RP_SEVERITY_ERROR), "warnings",
                  (json_int_t)count_findings(report, RP_SEVERITY_WARNING), "expectations",
                  expectation->document ? RP_FIGURES({"checked", expectation->checks_made},
                                                     {"held", expectation->checks_held})
                                        : NULL,
                  "findings", rp_findings_json(&report->general), "files");
    bool whole = all != NULL;
    for (size_t i = 0; whole && i < report->paths.count; i++)
        whole = json_array_append_new(
                    json_object_get(all, "files"),
                    describe_file(report->paths.items[i], &report->validations[i])) == 0;
    char *text = whole ? rp_json_format(all, JSON_INDENT(2) | JSON_ENSURE_ASCII) : NULL;
    json_decref(all);
    if (!text)
        return -ENOMEM;
    fprintf(stream, "%s\n", text);
    free(text);
    return 0;
}

void rp_validation_report_free(struct rp_validation_report *report)
{
    for (size_t i = 0; report->validations && i < report->paths.count; i++)
        rp_validation_free(&report->validations[i]);
    free(report->validations);
    rp_names_free(&report->paths);
    rp_findings_free(&report->general);
    rp_expectation_free(&report->expectation);
}
