#include "tools/diff/print.h"

#include <math.h>
#include <string.h>

#include "proto/sample_types.h"
#include "tools/diff/steps.h"
#include "tools/report/cells.h"

#define NAME_WIDTH 100
#define PATH_STEPS 8
#define NOTABLE_STACKLESS_SHARE 0.05
#define MAX_AMOUNT 9e18

static const char *const side_names[] = {"old", "new"};

const char *rp_basis_word(enum rp_basis basis)
{
    return basis == RP_PER_OPERATION ? "operation" : basis == RP_PER_SECOND ? "second" : "run";
}

static int64_t rounded(double value)
{
    return llround(RP_MIN(RP_MAX(value, -MAX_AMOUNT), MAX_AMOUNT));
}

/* A count may be a fraction once it is divided. */
static struct rp_cell amount(const struct rp_diff *diff, double value)
{
    struct rp_cell cell = rp_format_amount(rounded(value), diff->unit);
    if (!strchr(cell.text, ' ') && fabs(value) < 100 && value != round(value))
        snprintf(cell.text, sizeof cell.text, "%.3g", value);
    return cell;
}

static struct rp_cell prefixed(const char *prefix, struct rp_cell cell)
{
    struct rp_cell whole;
    snprintf(whole.text, sizeof whole.text, "%.3s%.28s", prefix, cell.text);
    return whole;
}

static struct rp_cell signed_amount(const struct rp_diff *diff, double value)
{
    return prefixed(value > 0 ? "+" : "", amount(diff, value));
}

static struct rp_cell margin_of(const struct rp_diff *diff, const struct rp_change *change)
{
    if (isinf(change->margin))
        return (struct rp_cell){"±?"};
    return prefixed("±", rp_unit_ns(diff->unit) && change->margin >= 1
                             ? rp_format_margin(rounded(change->margin), diff->unit)
                             : amount(diff, ceil(change->margin)));
}

static struct rp_cell growth_of(const struct rp_change *change)
{
    struct rp_cell cell = {"new"};
    double percent = 100 * rp_change_size(change) / fabs(change->values[RP_OLD]);
    if (change->values[RP_OLD] != 0)
        snprintf(cell.text, sizeof cell.text, "%+.*f%%", fabs(percent) < 9.95,
                 RP_MIN(RP_MAX(percent, -MAX_AMOUNT), MAX_AMOUNT));
    return rp_change_size(change) == 0 ? (struct rp_cell){"0%"} : cell;
}

static double share_of(const struct rp_diff *diff, const struct rp_change *change, int side)
{
    double whole = diff->whole.values[side];
    return whole != 0 ? 100 * change->values[side] / whole : 0;
}

static void append_function(struct rp_buffer *out, const struct rp_diff *diff, uint32_t function,
                            enum rp_scope scope)
{
    rp_append_name(out, rp_function_label(&diff->functions, function), NAME_WIDTH);
    rp_buffer_printf(out, "%s", scope == RP_SCOPE_TOTAL ? " with its callees" : "");
}

/* The last steps, without the runtime's frames above the program's first. */
static void append_path(struct rp_buffer *out, const struct rp_diff *diff, uint32_t node)
{
    uint32_t steps[PATH_STEPS];
    size_t count = 0, own_count = 0;
    for (; node; node = diff->nodes.items[node].parent) {
        uint32_t function = diff->nodes.items[node].function;
        enum rp_origin origin = rp_sighting(&diff->functions, function)->origin;
        if (origin == RP_ORIGIN_PROFILER && count > 0)
            continue;
        if (count < PATH_STEPS)
            steps[count] = function;
        count++;
        if (origin == RP_ORIGIN_OWN)
            own_count = count;
    }
    count = own_count ? own_count : count;
    rp_buffer_printf(out, "%s", count > PATH_STEPS ? "... > " : "");
    for (size_t i = RP_MIN(count, PATH_STEPS); i-- > 0;) {
        rp_append_name(out, rp_function_label(&diff->functions, steps[i]), NAME_WIDTH / 2);
        rp_buffer_printf(out, "%s", i ? " > " : "");
    }
}

static const char *direction(const struct rp_diff *diff, bool grew)
{
    if (diff->basis == RP_PER_SECOND || !(diff->is_time || diff->counts_samples))
        return grew ? "grew" : "shrank";
    return grew ? "became slower" : "became faster";
}

static void append_measure(struct rp_buffer *out, const struct rp_diff *diff)
{
    rp_append_name(out, diff->title, NAME_WIDTH);
    rp_buffer_printf(out, " per %s", rp_basis_word(diff->basis));
}

static void append_range(struct rp_buffer *out, const struct rp_diff *diff,
                         const struct rp_change *change)
{
    rp_buffer_printf(out, "from %s to %s (%s %s, %s).\n", amount(diff, change->values[RP_OLD]).text,
                     amount(diff, change->values[RP_NEW]).text,
                     signed_amount(diff, rp_change_size(change)).text, margin_of(diff, change).text,
                     growth_of(change).text);
}

/* Where the whole became faster, or only idle time took up a gain, the news is that gain. */
static const struct rp_diff_line *main_line(const struct rp_diff *diff)
{
    const struct rp_diff_line *lines = diff->lines.items;
    double growth = rp_change_size(&diff->whole);
    for (size_t i = 0; i < diff->lines.count; i++)
        if (rp_change_size(rp_diff_line_change(diff, &lines[i])) < 0 &&
            (-growth > diff->whole.margin ||
             (lines->is_idle && !lines[i].is_idle && growth <= diff->whole.margin)))
            return &lines[i];
    return diff->lines.count ? lines : NULL;
}

static void append_answer(struct rp_buffer *out, const struct rp_diff *diff)
{
    const struct rp_diff_line *line = main_line(diff);
    double size = rp_change_size(&diff->whole);
    if (line) {
        const struct rp_change *change = rp_diff_line_change(diff, line);
        append_function(out, diff, line->function, line->scope);
        bool grew = rp_change_size(change) > 0;
        const char *waited = grew ? "waited longer" : "waited less";
        rp_buffer_printf(out, " %s, ", line->is_idle ? waited : direction(diff, grew));
        append_range(out, diff, change);
    } else {
        rp_buffer_printf(out, "No function changed%s.\n",
                         isinf(diff->whole.margin) ? " by 1% of the whole"
                                                   : " by more than chance explains");
    }
    rp_buffer_printf(out, "All ");
    append_measure(out, diff);
    rp_buffer_printf(out, " %s, ",
                     isinf(diff->whole.margin)          ? "went"
                     : fabs(size) <= diff->whole.margin ? "stayed within its margin"
                     : size > 0                         ? "grew"
                                                        : "shrank");
    append_range(out, diff, &diff->whole);
}

static void append_basis(struct rp_buffer *out, const struct rp_diff *diff)
{
    rp_buffer_printf(out, "Divided by %ss", rp_basis_word(diff->basis));
    if (diff->basis == RP_PER_OPERATION) {
        rp_buffer_printf(out, " named ");
        rp_append_name(out, diff->operation, NAME_WIDTH);
    }
    for (int id = 0; id < RP_SIDE_COUNT; id++) {
        const struct rp_diff_side *side = &diff->sides[id];
        double seconds = side->seconds / (diff->basis == RP_PER_RUN ? side->divisor : 1);
        struct rp_cell length = rp_format_amount(rounded(seconds * 1e9), RP_UNIT_NANOSECONDS);
        rp_buffer_printf(out, "%s", id ? ", and " : ": ");
        if (diff->basis == RP_PER_SECOND)
            rp_buffer_printf(out, "%s in %zu %s profile%s", length.text, side->used_count,
                             side_names[id], side->used_count == 1 ? "" : "s");
        else
            rp_buffer_printf(out, "%.0f %s", side->divisor, side_names[id]);
        if (diff->basis == RP_PER_RUN && seconds > 0)
            rp_buffer_printf(out, " of %s", length.text);
    }
    rp_buffer_printf(out, ".%s\n", diff->omits_idle_time ? " Idle time is left out." : "");
}

static void append_cost(struct rp_buffer *out, const struct rp_change *cost)
{
    if (cost->values[RP_OLD] == 0 && cost->values[RP_NEW] == 0)
        return;
    rp_buffer_printf(out,
                     "The profiler used %.2f%% of a core on the old side and %.2f%% on the new",
                     cost->values[RP_OLD] / 1e7, cost->values[RP_NEW] / 1e7);
    if (isinf(cost->margin))
        rp_buffer_printf(out, ".\n");
    else
        rp_buffer_printf(out, " (%+.2f ±%.2f points).\n", rp_change_size(cost) / 1e7,
                         ceil(cost->margin / 1e5) / 100);
}

static void append_remarks(struct rp_buffer *out, const struct rp_diff *diff)
{
    for (int id = 0; id < RP_SIDE_COUNT; id++) {
        const struct rp_diff_side *side = &diff->sides[id];
        size_t lacking = side->inputs.count - side->used_count - side->copy_count;
        if (lacking) {
            rp_buffer_printf(out, "Left out: %zu of the %zu %s profiles, for lack of ", lacking,
                             side->inputs.count, side_names[id]);
            rp_append_name(out, diff->title, NAME_WIDTH);
            rp_buffer_printf(out, ".\n");
        }
        if (side->copy_count)
            rp_buffer_printf(out, "Left out: %zu of the %zu %s profiles, as copies of others.\n",
                             side->copy_count, side->inputs.count, side_names[id]);
    }
    const struct rp_diff_side *old = &diff->sides[RP_OLD], *new = &diff->sides[RP_NEW];
    if (fabs(new->stackless_share - old->stackless_share) > NOTABLE_STACKLESS_SHARE)
        rp_buffer_printf(out,
                         "%.0f%% of the old time and %.0f%% of the new was not sampled, which may "
                         "account for some changes.\n",
                         100 * old->stackless_share, 100 * new->stackless_share);
    if (RP_MIN(old->trial_count, new->trial_count) < RP_LEAST_TRIALS)
        rp_buffer_printf(out, "%s: that takes %d %s on each side.\n",
                         isinf(diff->whole.margin)
                             ? "The profiles do not count their samples, so there are no margins"
                             : "The margins do not cover noise such as a busy machine's",
                         RP_LEAST_TRIALS,
                         diff->basis == RP_PER_SECOND      ? "profiles"
                         : diff->basis == RP_PER_OPERATION ? "operations"
                                                           : "runs");
}

static void append_line(struct rp_buffer *out, const struct rp_diff *diff,
                        const struct rp_diff_line *line)
{
    const struct rp_change *change = rp_diff_line_change(diff, line);
    /* The margin's sign has two bytes. */
    rp_buffer_printf(out, "%10s %10s %7s %9s %9s  ",
                     signed_amount(diff, rp_change_size(change)).text, margin_of(diff, change).text,
                     growth_of(change).text, amount(diff, change->values[RP_OLD]).text,
                     amount(diff, change->values[RP_NEW]).text);
    append_function(out, diff, line->function, line->scope);
    rp_buffer_printf(out, "%s\n%28s %8.1f%% %8.1f%%    ", line->is_idle ? " (idle)" : "", "",
                     share_of(diff, change, RP_OLD), share_of(diff, change, RP_NEW));
    append_path(out, diff, line->node);
    rp_buffer_printf(out, "\n");
}

static void append_table(struct rp_buffer *out, const struct rp_diff *diff, bool grew, size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < diff->lines.count; i++) {
        const struct rp_diff_line *line = &diff->lines.items[i];
        if ((rp_change_size(rp_diff_line_change(diff, line)) > 0) != grew)
            continue;
        if (count++ == 0)
            rp_buffer_printf(out, "\n%10s %9s %7s %9s %9s  what %s, and its path\n", "change",
                             "margin", "", "old", "new", direction(diff, grew));
        if (!most || count <= most)
            append_line(out, diff, line);
    }
    if (most && count > most)
        rp_buffer_printf(out, "%10s and %zu more, which a pipe or a file gets\n", "", count - most);
}

static void append_verdict(struct rp_buffer *out, const struct rp_diff *diff,
                           const struct rp_verdict *verdict)
{
    const struct rp_change *whole = &diff->whole;
    if (verdict->outcome == RP_GATE_FAILED) {
        rp_buffer_printf(out, "\nFailed: %s%s", verdict->has_whole_grown ? "the whole" : "",
                         verdict->has_whole_grown && verdict->function ? " and " : "");
        if (verdict->function)
            append_function(out, diff, verdict->function, verdict->scope);
        rp_buffer_printf(out, " grew by more than %g%%, and by more than chance explains.\n",
                         verdict->percent);
    } else if (verdict->is_idle_growth) {
        rp_buffer_printf(
            out, "\nPassed: only idle time grew by more than %g%%, and not the runs' length.\n",
            verdict->percent);
    } else if (verdict->outcome == RP_GATE_PASSED) {
        rp_buffer_printf(out,
                         "\nPassed: the whole grew by at most %g%%, and no function that "
                         "matters is known to have grown by more.\n",
                         verdict->percent);
    } else if (isinf(whole->margin) || whole->values[RP_OLD] == 0) {
        rp_buffer_printf(out, "\nUndecided: there are too few samples or runs to tell.\n");
    } else {
        rp_buffer_printf(
            out,
            "\nUndecided: too few samples to rule out a growth of %g%%. The whole may "
            "have grown by up to %.1f%%. Record more runs, or longer ones.\n",
            verdict->percent,
            ceil(1000 * (rp_change_size(whole) + whole->margin) / fabs(whole->values[RP_OLD])) /
                10);
    }
}

bool rp_diff_print(FILE *stream, const struct rp_diff *diff, const struct rp_verdict *verdict,
                   size_t most_lines)
{
    struct rp_buffer out = {0};
    append_answer(&out, diff);
    append_basis(&out, diff);
    append_cost(&out, &diff->cost);
    append_remarks(&out, diff);
    append_table(&out, diff, true, most_lines);
    append_table(&out, diff, false, most_lines);
    if (verdict)
        append_verdict(&out, diff, verdict);
    bool is_whole = !out.failed;
    if (is_whole)
        fputs(out.data, stream);
    rp_buffer_free(&out);
    return is_whole;
}
