#include <limits.h>
#include <unistd.h>

#include "tools/cli/sample_type.h"
#include "tools/inputs/merged.h"
#include "tools/report/folded.h"
#include "tools/report/summary.h"

#define TERMINAL_ROWS 15

static int show(const struct rp_profile *profile, const struct rp_options *options, bool folded)
{
    int type, status = rp_cli_choose_type(options, profile, &type);
    if (status != RP_EXIT_OK)
        return status;
    size_t rows = isatty(STDOUT_FILENO) ? TERMINAL_ROWS : 0;
    int result = folded ? rp_report_folded(stdout, profile, type)
                        : rp_report_top(stdout, profile, type, rows);
    return result < 0 ? rp_cli_fail(RP_EXIT_FAILED, "out of memory while adding up the samples")
                      : RP_EXIT_OK;
}

static int run_top(const struct rp_invocation *invocation)
{
    struct rp_error error;
    struct rp_profile profile = {0};
    struct rp_merged_inputs inputs = {invocation->operands, (size_t)invocation->operand_count,
                                      .namer = invocation->namer};
    int status = rp_inputs_merge(&inputs, &profile, &rp_cli_logger, &error) != 0
                     ? rp_cli_fail(RP_EXIT_FAILED, "%s", error.message)
                     : show(&profile, &invocation->options, invocation->is_folded);
    rp_profile_free(&profile);
    return status;
}

const struct rp_command rp_top_command = {
    .name = "top",
    .usage = "FILE... [--by wall|cpu] [--folded]",
    .summary = "show a profile's wall and CPU time by function and by thread",
    .description =
        "FILE is any tool's pprof, an outbox entry, a saved request, a folder of those, or - for\n"
        "standard input. Several are added up. Self time is spent in a function itself; total\n"
        "time includes what it calls. A second table gives time in the system's libraries to\n"
        "the function that called them, which shows where the program waits.\n"
        "Sampled times have a 95% margin of error, which a longer profile narrows.\n"
        "A terminal gets the first rows of each table. A pipe or a file gets them all.\n",
    .options = RP_OPTION_BIT(BY) | RP_OPTION_BIT(FOLDED) | RP_OPTION_BIT(DEBUG_DIR),
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_top,
};
