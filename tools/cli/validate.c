#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "base/encoding/gzip.h"
#include "sdk/settings/settings.h"
#include "tools/cli/commands.h"
#include "tools/inputs/input.h"
#include "tools/inputs/list.h"
#include "tools/validate/report.h"

/* The reader refuses some faults of a profile that have rules of their own. */
static enum rp_rule rule_for_refusal(const struct rp_input *input, int result)
{
    struct rp_bytes profile = input->kind == RP_INPUT_PPROF
                                  ? (struct rp_bytes){input->file.data, input->file.size}
                                  : input->stored;
    if (result == -EFBIG)
        return RP_RULE_PROFILE_TOO_LARGE;
    if (result != -EBADMSG)
        return RP_RULE_UNREADABLE;
    if (input->kind == RP_INPUT_PPROF && profile.size == 0)
        return RP_RULE_PROFILE_EMPTY;
    if (!rp_gzip_detect(profile.data, profile.size))
        return RP_RULE_UNREADABLE;
    struct rp_buffer inflated = {0};
    result = rp_gzip_inflate(profile.data, profile.size, RP_PROFILE_MAX_SIZE, &inflated);
    bool is_empty = result == 0 && inflated.size == 0;
    rp_buffer_free(&inflated);
    return result == -EBADMSG ? RP_RULE_GZIP_DAMAGED
           : is_empty         ? RP_RULE_PROFILE_EMPTY
                              : RP_RULE_UNREADABLE;
}

static void check_file(const char *path, struct rp_expectation *expectation,
                       struct rp_validation *validation)
{
    struct rp_input input = {0};
    struct rp_profile profile = {0};
    struct rp_error error;
    int result = rp_input_read_upload(&input, path, &error);
    if (result < 0)
        rp_findings_add(&validation->findings, rule_for_refusal(&input, result), NULL, "%s.",
                        error.message);
    else
        rp_validate(&(struct rp_validation_input){input.pprof, input.event, input.rum_events},
                    validation, &profile);
    if (validation->is_readable)
        rp_expectation_check(expectation, path, &profile, &validation->findings);
    rp_profile_free(&profile);
    rp_input_free(&input);
}

static int check_files(struct rp_validation_report *report, bool as_json)
{
    size_t count = report->paths.count;
    report->validations = calloc(count, sizeof *report->validations);
    if (!report->validations)
        return -ENOMEM;
    rp_expectation_choose(&report->expectation, &report->paths, &report->general);
    for (size_t i = 0; i < count; i++)
        check_file(report->paths.items[i], &report->expectation, &report->validations[i]);
    int result = rp_validate_series(report->validations, count);
    if (result < 0)
        return result;
    return (as_json ? rp_validation_report_print_json : rp_validation_report_print)(stdout, report);
}

static int validate(const struct rp_invocation *invocation, struct rp_validation_report *report)
{
    const struct rp_options *options = &invocation->options;
    const char *expected = options->values[RP_OPTION_EXPECT];
    struct rp_error error;
    if (rp_settings_read_switch(options, RP_OPTION_STRICT, &report->is_strict, &error) != 0)
        return rp_cli_fail(RP_EXIT_USAGE, "%s", error.message);
    if ((expected &&
         rp_expectation_read(&report->expectation, expected, &rp_cli_logger, &error) != 0) ||
        rp_inputs_list_uploads(invocation->operands, (size_t)invocation->operand_count,
                               &report->paths, &rp_cli_logger, &error) != 0)
        return rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    if (check_files(report, invocation->as_json) < 0)
        return rp_cli_fail(RP_EXIT_FAILED, "out of memory while validating");
    return rp_validation_report_passes(report) ? RP_EXIT_OK : RP_EXIT_FAILED;
}

static int run_validate(const struct rp_invocation *invocation)
{
    struct rp_validation_report report = {0};
    int status = validate(invocation, &report);
    rp_validation_report_free(&report);
    return status;
}

static void print_rules(FILE *stream)
{
    fputs("\nRules, which docs/reference/validation.md explains:\n", stream);
    for (enum rp_rule rule = 0; rule < RP_RULE_COUNT; rule++)
        fprintf(stream, "  %-8s %s\n", rp_severity_names[rp_rules[rule].severity],
                rp_rules[rule].id);
}

const struct rp_command rp_validate_command = {
    .name = "validate",
    .usage = "FILE... [--expect FILE] [--strict] [--json]",
    .summary = "check that profiles are well formed, and that their times can be true",
    .description =
        "FILE is any tool's pprof profile, an outbox entry, a saved request, or a folder of\n"
        "them; - is standard input. The windows of each process are also checked as a series.\n"
        "The exit status is 1 when a finding is an error.\n",
    .options = RP_OPTION_BIT(EXPECT) | RP_OPTION_BIT(STRICT) | RP_OPTION_BIT(JSON),
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_validate,
    .print_reference = print_rules,
};
