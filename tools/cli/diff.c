#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "exporter/comments.h"
#include "tools/cli/filter_options.h"
#include "tools/cli/json_output.h"
#include "tools/diff/print.h"
#include "tools/inputs/merged.h"

#define JSON_FORMAT 1
#define TERMINAL_LINES 10
#define SEPARATOR "vs"
/* As in diff(1), 1 is an answer, so that a script can tell it from trouble. */
#define EXIT_TROUBLE RP_EXIT_USAGE

enum { OLD = RP_OLD, NEW = RP_NEW, FAIL_ABOVE, PER, EVENT };
static const struct rp_option_info own_options[] = {
    [OLD] = {.name = "old",
             .argument = "KEY:VALUE",
             .help = "the old side has only what has this tag"},
    [NEW] = {.name = "new",
             .argument = "KEY:VALUE",
             .help = "the new side has only what has this tag"},
    [FAIL_ABOVE] = {.name = "fail-above",
                    .argument = "PERCENT",
                    .help = "exit with 1 if the whole or a function grew by more"},
    [PER] = {.name = "per",
             .argument = "run|second|operation",
             .help = "what to divide by (default: what fits the profiles)"},
    [EVENT] = {.name = "event",
               .argument = "NAME",
               .help = "divide by the operations with this name"},
    RP_FILTER_OPTIONS,
    RP_HIDE_IDLE_OPTION,
    {0},
};

static int read_basis(const struct rp_invocation *invocation, struct rp_diff *diff)
{
    const char *per = rp_own_value(invocation, &own_options[PER]);
    diff->operation = rp_own_value(invocation, &own_options[EVENT]);
    for (enum rp_basis basis = RP_PER_RUN; per && basis <= RP_PER_OPERATION; basis++)
        if (strcmp(per, rp_basis_word(basis)) == 0)
            diff->basis = basis;
    if (per && diff->basis == RP_PER_FITTING)
        return rp_cli_fail(RP_EXIT_USAGE, "--per must be run, second or operation, not '%s'", per);
    if (per && diff->operation && diff->basis != RP_PER_OPERATION)
        return rp_cli_fail(RP_EXIT_USAGE, "--event divides by operations, so not --per %s", per);
    return RP_EXIT_OK;
}

static int read_percent(const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    return end > text && strspn(text, "0123456789.") == (size_t)(end - text) &&
                   isfinite(*percent) && !end[*end == '%']
               ? RP_EXIT_OK
               : rp_cli_fail(RP_EXIT_USAGE,
                             "--fail-above must be a percentage, such as 5 or 2.5, not '%s'", text);
}

/* OLD NEW, or OLD... vs NEW..., or files that both sides pick from by their tags. */
static int divide_operands(const struct rp_invocation *invocation, struct rp_merged_inputs *sides)
{
    char *const *words = invocation->operands;
    size_t count = (size_t)invocation->operand_count, middle = 0;
    while (middle < count && strcmp(words[middle], SEPARATOR) != 0)
        middle++;
    bool has_tags =
        rp_own_value(invocation, &own_options[OLD]) && rp_own_value(invocation, &own_options[NEW]);
    size_t old_count = middle < count ? middle : has_tags ? count : 1;
    size_t new_start = middle < count ? middle + 1 : has_tags ? 0 : 1;
    if (old_count == 0 || new_start == count || (middle == count && !has_tags && count != 2))
        return rp_cli_fail(RP_EXIT_USAGE, "give two sides: OLD NEW, or OLD... " SEPARATOR
                                          " NEW..., or FILE... with --old and --new");
    sides[RP_OLD] = (struct rp_merged_inputs){words, old_count, .namer = invocation->namer};
    sides[RP_NEW] =
        (struct rp_merged_inputs){words + new_start, count - new_start, .namer = invocation->namer};
    return RP_EXIT_OK;
}

static int keep_input(void *context, const char *path, const struct rp_input *input,
                      struct rp_profile *profile, struct rp_error *error)
{
    struct rp_diff_side *side = context;
    if (!rp_array_push(&side->inputs,
                       (struct rp_diff_input){*profile, .is_upload = input->event.size > 0}))
        return rp_fail(error, -ENOMEM, "out of memory while reading %s", path);
    *profile = (struct rp_profile){0};
    struct rp_buffer *events = &side->inputs.items[side->inputs.count - 1].rum_events;
    rp_buffer_append(events, input->rum_events.data, input->rum_events.size);
    return events->failed ? rp_fail(error, -ENOMEM, "out of memory while reading %s", path) : 0;
}

/* A function may be on one side only, so what the filter matched counts for both. */
static int check_filters(struct rp_input_filter *filters, size_t shared_count)
{
    for (size_t i = 0; i < shared_count; i++)
        filters[RP_NEW].criteria.items[i].has_matched =
            filters[RP_OLD].criteria.items[i].has_matched |=
            filters[RP_NEW].criteria.items[i].has_matched;
    filters[RP_NEW].kept_count = filters[RP_OLD].kept_count += filters[RP_NEW].kept_count;
    return rp_cli_check_filter(&filters[RP_OLD]) || rp_cli_check_filter(&filters[RP_NEW]);
}

static int read_sides(const struct rp_invocation *invocation, struct rp_diff *diff,
                      struct rp_input_filter *filters)
{
    struct rp_merged_inputs inputs[RP_SIDE_COUNT];
    struct rp_error error;
    size_t shared_count = 0;
    if (divide_operands(invocation, inputs) != RP_EXIT_OK)
        return EXIT_TROUBLE;
    for (int side = 0; side < RP_SIDE_COUNT; side++) {
        const char *tag = rp_own_value(invocation, &own_options[side]);
        if (rp_cli_read_filter(invocation, &filters[side]) != RP_EXIT_OK)
            return EXIT_TROUBLE;
        shared_count = filters[side].criteria.count;
        if (tag && rp_input_filter_add(&filters[side], RP_FILTER_TAG, tag, &error) != 0)
            return rp_cli_fail(EXIT_TROUBLE, "--%s: %s", own_options[side].name, error.message);
        inputs[side].filter = &filters[side];
        if (rp_inputs_each(&inputs[side], keep_input, &diff->sides[side], &rp_cli_logger, &error))
            return rp_cli_fail(EXIT_TROUBLE, "%s", error.message);
    }
    if (check_filters(filters, shared_count) != RP_EXIT_OK)
        return EXIT_TROUBLE;
    for (int side = 0; side < RP_SIDE_COUNT; side++)
        if (diff->sides[side].inputs.count == 0)
            return rp_cli_fail(EXIT_TROUBLE, "no profile of the %s side has these tags",
                               own_options[side].name);
    /* A thread's idle time cannot be told from a few of its stacks. */
    diff->keeps_idle_time = filters->hides_idle;
    for (size_t i = 0; i < shared_count; i++)
        diff->keeps_idle_time |= filters->criteria.items[i].kind >= RP_FILTER_FOCUS;
    return RP_EXIT_OK;
}

/* Each once, since a note may explain a change, as when one side has no names. */
static void say_notes(const struct rp_diff_side *side, const char *name)
{
    struct rp_intern_table said = {0};
    for (size_t i = 0; i < side->inputs.count; i++) {
        size_t cursor = 0;
        for (const char *note;
             (note = rp_export_next_note(&side->inputs.items[i].profile, &cursor));) {
            uint32_t count = rp_intern_table_count(&said);
            if (count < TERMINAL_LINES && rp_intern_table_add(&said, note, strlen(note)) > count)
                rp_cli_say("%s side: %s", name, note);
        }
    }
    rp_intern_table_free(&said);
}

static int answer(const struct rp_invocation *invocation, struct rp_diff *diff,
                  const double *percent)
{
    struct rp_error error;
    if (rp_diff_compare(diff, &error) != 0)
        return rp_cli_fail(EXIT_TROUBLE, "%s", error.message);
    struct rp_verdict verdict = rp_diff_gate(diff, percent ? *percent : 0);
    const struct rp_verdict *shown = percent ? &verdict : NULL;
    if (invocation->as_json) {
        if (rp_cli_print_json(JSON_FORMAT, rp_diff_json(diff, shown)) != RP_EXIT_OK)
            return EXIT_TROUBLE;
    } else if (!rp_diff_print(stdout, diff, shown, isatty(STDOUT_FILENO) ? TERMINAL_LINES : 0)) {
        return rp_cli_fail(EXIT_TROUBLE, "out of memory");
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return rp_cli_fail(EXIT_TROUBLE, "cannot write to standard output: %s", strerror(errno));
    for (int side = 0; side < RP_SIDE_COUNT; side++)
        say_notes(&diff->sides[side], own_options[side].name);
    return shown && verdict.outcome == RP_GATE_FAILED ? RP_EXIT_FAILED : RP_EXIT_OK;
}

static int run_diff(const struct rp_invocation *invocation)
{
    const char *limit = rp_own_value(invocation, &own_options[FAIL_ABOVE]);
    struct rp_diff diff = {.by = invocation->options.values[RP_OPTION_BY]};
    struct rp_input_filter filters[RP_SIDE_COUNT] = {0};
    double percent = 0;
    int status = read_basis(invocation, &diff);
    if (status == RP_EXIT_OK && limit)
        status = read_percent(limit, &percent);
    if (status == RP_EXIT_OK)
        status = read_sides(invocation, &diff, filters);
    for (int side = 0; side < RP_SIDE_COUNT; side++)
        rp_input_filter_free(&filters[side]);
    if (status == RP_EXIT_OK)
        status = answer(invocation, &diff, limit ? &percent : NULL);
    rp_diff_free(&diff);
    return status;
}

const struct rp_command rp_diff_command = {
    .name = "diff",
    .usage = "OLD NEW [--by wall|cpu] [--fail-above PERCENT] [--json]",
    .summary = "show what became slower or faster, and gate a release on it",
    .description =
        "OLD and NEW are each a profile that `rumprof top` reads, or a folder of those. For "
        "several\n"
        "files a side, write OLD... " SEPARATOR
        " NEW...; with --old and --new, both pick from all files.\n"
        "It lists each change that chance does not explain, largest first, with the path that "
        "leads\n"
        "there. Three or more runs a side let the margins cover the noise between runs.\n"
        "It exits with 1 if --fail-above finds a growth, and with 2 if it cannot compare.\n",
    .options = RP_OPTION_BIT(BY) | RP_OPTION_BIT(JSON) | RP_OPTION_BIT(DEBUG_DIR),
    .own_options = own_options,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_diff,
};
