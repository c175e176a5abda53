#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "tools/cli/filter_options.h"
#include "tools/cli/json_output.h"
#include "tools/cli/sample_type.h"
#include "tools/inputs/merged.h"
#include "tools/report/folded.h"
#include "tools/report/summary.h"
#include "tools/report/tally_json.h"

#define JSON_FORMAT 1
#define TERMINAL_ROWS 15

enum { JSON, LINES, CALLERS };
static const struct rp_option_info own_options[] = {
    [JSON] = {.name = "json", .help = "print JSON, for programs"},
    [LINES] = {.name = "lines", .help = "give each line of source a row of its own"},
    [CALLERS] = {.name = "callers",
                 .argument = "FUNCTION",
                 .help = "divide this function's time among those that call it"},
    RP_FILTER_OPTIONS,
    RP_HIDE_IDLE_OPTION,
    {0},
};

static int check_result(int result)
{
    return result < 0 ? rp_cli_fail(RP_EXIT_FAILED, "out of memory while adding up the samples")
                      : RP_EXIT_OK;
}

static int miss_callee(const struct rp_tally *tally)
{
    struct rp_choices functions = {0};
    for (size_t i = 0; i < tally->functions.list.count; i++) {
        const struct rp_row *row = &tally->functions.list.items[i];
        rp_choices_add(&functions, rp_profile_string(&tally->text, row->name),
                       fabs((double)row->self[0].value));
    }
    int status = rp_cli_miss_function(&functions, "is named", tally->callee);
    rp_choices_free(&functions);
    return status;
}

static int print_tally(const struct rp_invocation *invocation, struct rp_tally *tally,
                       const struct rp_profile *profile, int type)
{
    if (tally->callee && tally->calls.list.count == 0)
        return miss_callee(tally);
    if (rp_own_value(invocation, &own_options[JSON]))
        return rp_cli_print_json(JSON_FORMAT, rp_tally_json(tally, profile, type));
    rp_report_tally(stdout, tally, profile, type, isatty(STDOUT_FILENO) ? TERMINAL_ROWS : 0);
    return RP_EXIT_OK;
}

static int show(const struct rp_invocation *invocation, const struct rp_profile *profile,
                const struct rp_input_filter *filter)
{
    int type, status = rp_cli_choose_type(&invocation->options, profile, &type);
    if (status != RP_EXIT_OK)
        return status;
    if (invocation->is_folded)
        return check_result(rp_report_folded(stdout, profile, type));
    struct rp_tally tally = {.by_line = rp_own_value(invocation, &own_options[LINES]) != NULL,
                             .callee = rp_own_value(invocation, &own_options[CALLERS])};
    status = check_result(rp_tally_by_type(&tally, profile, type));
    for (size_t i = 0; i < tally.column_count; i++)
        tally.columns[i].unfiltered = rp_input_filter_whole(filter, profile, tally.columns[i].type);
    if (status == RP_EXIT_OK)
        status = print_tally(invocation, &tally, profile, type);
    rp_tally_free(&tally);
    return status;
}

static int check_form(const struct rp_invocation *invocation)
{
    for (int i = JSON; i <= CALLERS; i++)
        if (invocation->is_folded && rp_own_value(invocation, &own_options[i]))
            return rp_cli_fail(RP_EXIT_USAGE, "--%s cannot be combined with %s",
                               own_options[i].name,
                               rp_option_source(&invocation->options, RP_OPTION_FOLDED));
    return RP_EXIT_OK;
}

static int run_top(const struct rp_invocation *invocation)
{
    struct rp_error error;
    struct rp_profile profile = {0};
    struct rp_input_filter filter = {0};
    struct rp_merged_inputs inputs = {invocation->operands, (size_t)invocation->operand_count,
                                      invocation->namer, .filter = &filter};
    int status = check_form(invocation);
    if (status == RP_EXIT_OK)
        status = rp_cli_read_filter(invocation, &filter);
    if (status == RP_EXIT_OK)
        status = rp_inputs_merge(&inputs, &profile, &rp_cli_logger, &error) != 0
                     ? rp_cli_fail(RP_EXIT_FAILED, "%s", error.message)
                     : rp_cli_check_filter(&filter);
    if (status == RP_EXIT_OK)
        status = show(invocation, &profile, &filter);
    rp_input_filter_free(&filter);
    rp_profile_free(&profile);
    return status;
}

const struct rp_command rp_top_command = {
    .name = "top",
    .usage =
        "FILE... [--by wall|cpu] [FILTER]... [--lines] [--callers FUNCTION] [--json | --folded]",
    .summary = "show a profile's wall and CPU time by function and by thread",
    .description =
        "FILE is any tool's pprof, folded stacks, a .cpuprofile, gperftools' CPU profile, an\n"
        "outbox entry, a saved request, a folder of those, or - for standard input. Several are\n"
        "added up. Self time is spent in a function itself; total time includes what it calls.\n"
        "A second table gives time in the system's libraries to the function that called them,\n"
        "which shows where the program waits.\n"
        "Sampled times have a 95% margin of error, which a longer profile narrows.\n"
        "The FILTERs are --thread, --tag, --focus, --ignore and --hide-idle. Their text is\n"
        "literal, and repeating one adds an alternative. Shares are of what they keep.\n"
        "A terminal gets the first rows of each table. A pipe or a file gets them all.\n",
    .options = RP_OPTION_BIT(BY) | RP_OPTION_BIT(FOLDED) | RP_OPTION_BIT(DEBUG_DIR),
    .own_options = own_options,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_top,
};
