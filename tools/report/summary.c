#include "tools/report/summary.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "exporter/comments.h"
#include "tools/report/cells.h"
#include "tools/report/tally.h"

#define SUMMARY_ROWS 5
#define NAME_WIDTH 60
#define DETAIL_WIDTH 40
#define MARGIN_WIDTH 8
#define SIGNS_WIDTH 2 /* of a value and of its share */

struct report {
    FILE *stream;
    struct rp_tally tally;
    size_t rows; /* 0 also leaves names whole */
};

struct table {
    struct rp_rows *rows;
    const char *heading; /* of the names */
    const char *detail_prefix;
    bool with_totals;
    const char *heading_end; /* may come from a file */
    bool with_margins[RP_MAX_COLUMNS];
};

/* A change has its sign either way. */
static struct rp_cell with_sign(const struct report *report, struct rp_cell cell, int64_t value)
{
    if (!report->tally.is_difference || value <= 0 || cell.text[0] == '-')
        return cell;
    struct rp_cell longer;
    snprintf(longer.text, sizeof longer.text, "+%.30s", cell.text);
    return longer;
}

static void print_basis(const struct report *report)
{
    const struct rp_tally *tally = &report->tally;
    fprintf(report->stream, "This is a difference of two profiles. Shares are of %s",
            tally->has_base ? "the earlier one's total" : "all gains and losses together");
    for (size_t i = 0; i < tally->column_count; i++)
        fprintf(report->stream, "%s%s", i ? " and " : ", ",
                rp_format_amount(tally->columns[i].whole, tally->columns[i].unit).text);
    fputs(".\n", report->stream);
}

static void print_overview(const struct report *report, const struct rp_profile *profile)
{
    const struct rp_tally *tally = &report->tally;
    for (size_t i = 0; i < tally->column_count; i++) {
        fprintf(report->stream, "%s%s of ", i ? " and " : "",
                with_sign(report, rp_format_amount(tally->columns[i].sum, tally->columns[i].unit),
                          tally->columns[i].sum)
                    .text);
        rp_text_print(report->stream, tally->columns[i].title);
    }
    if (tally->thread_count > 0)
        fprintf(report->stream, " in %zu thread%s", tally->thread_count,
                tally->thread_count == 1 ? "" : "s");
    if (tally->process_count > 1)
        fprintf(report->stream, " of %zu processes", tally->process_count);
    if (profile->duration_ns > 0 && !tally->is_difference)
        fprintf(report->stream, ", over %s",
                rp_format_amount(profile->duration_ns, RP_UNIT_NANOSECONDS).text);
    fputs(".\n", report->stream);
    if (tally->is_difference)
        print_basis(report);
}

static void print_heading(const struct report *report, const struct table *table)
{
    assert(report->tally.column_count <= RP_MAX_COLUMNS);
    for (size_t i = 0; i < report->tally.column_count; i++) {
        const char *title = report->tally.columns[i].title;
        bool is_known = report->tally.columns[i].is_known;
        int length = is_known ? (int)strcspn(title, " ") : 0; /* others are in the overview */
        int more = (table->with_margins[i] ? MARGIN_WIDTH : 0) +
                   (report->tally.is_difference ? SIGNS_WIDTH : 0);
        if (table->with_totals)
            fprintf(report->stream, "%*.*s self %*.*s total", 12 + more, length, title, 10 + more,
                    length, title);
        else
            fprintf(report->stream, "%*s", 17 + more, is_known ? title : "value");
    }
    rp_print_line(report->stream, "  %s%s", table->heading, table->heading_end);
}

static void print_value(const struct report *report, const struct table *table, size_t index,
                        const struct rp_amount *amount)
{
    const struct rp_column *column = &report->tally.columns[index];
    int sign_width = report->tally.is_difference;
    fprintf(report->stream, " %*s", 9 + sign_width,
            with_sign(report, rp_format_amount(amount->value, column->unit), amount->value).text);
    if (table->with_margins[index]) {
        int64_t margin = rp_margin(&amount->uncertainty, &column->uncertainty);
        fprintf(report->stream, " %s%-*s", margin ? "±" : " ", MARGIN_WIDTH - 2,
                margin ? rp_format_margin(margin, column->unit).text : "");
    }
    fprintf(report->stream, " %*s", 6 + sign_width,
            with_sign(report, rp_format_share(amount->value, column->whole),
                      column->whole ? amount->value : 0)
                .text);
}

static void print_row(const struct report *report, const struct table *table,
                      const struct rp_row *row)
{
    const struct rp_profile *text = &report->tally.text;
    for (size_t i = 0; i < report->tally.column_count; i++) {
        print_value(report, table, i, &row->self[i]);
        if (table->with_totals)
            print_value(report, table, i, &row->total[i]);
    }
    fputs("  ", report->stream);
    rp_print_name(report->stream, rp_profile_string(text, row->name),
                  report->rows ? NAME_WIDTH : SIZE_MAX);
    if (row->detail) {
        fprintf(report->stream, " (%s", table->detail_prefix);
        rp_print_name(report->stream, rp_profile_string(text, row->detail),
                      report->rows ? DETAIL_WIDTH : SIZE_MAX);
        fputc(')', report->stream);
    }
    fputc('\n', report->stream);
}

static void print_table(const struct report *report, const struct table *table, size_t column)
{
    size_t count = table->rows->list.count;
    size_t shown = report->rows ? RP_MIN(report->rows, count) : count;
    rp_tally_sort(table->rows, column);
    fputc('\n', report->stream);
    print_heading(report, table);
    for (size_t i = 0; i < shown; i++)
        print_row(report, table, &table->rows->list.items[i]);
    if (shown < count)
        fprintf(report->stream, "  and %zu more; a pipe or a file gets every row\n", count - shown);
}

static void print_caveats(FILE *stream, const struct rp_profile *profile)
{
    const char *gap = "\n";
    size_t cursor = 0;
    for (const char *note; (note = rp_export_next_note(profile, &cursor)); gap = "") {
        fputs(gap, stream);
        rp_print_line(stream, "Note: %s", note);
    }
    struct rp_export_totals totals = rp_export_totals(profile);
    for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++) {
        if (totals.losses[loss] == 0)
            continue;
        fprintf(stream, "%sLoss: %s %" PRId64 "\n", gap, rp_loss_name(loss), totals.losses[loss]);
        gap = "";
    }
}

/* Returns 1 when there are tables to print. */
static int begin_report(struct report *report, const struct rp_profile *profile, int type)
{
    int result = rp_tally_by_type(&report->tally, profile, type);
    if (result < 0)
        return result;
    if (profile->samples.count == 0) {
        fputs("The profile has no samples.\n", report->stream);
        return 0;
    }
    print_overview(report, profile);
    return 1;
}

static bool has_margins(const struct rp_column *column)
{
    return rp_margin(&column->uncertainty, &column->uncertainty) > 0;
}

int rp_report_top(FILE *stream, const struct rp_profile *profile, int type, size_t rows)
{
    struct report report = {.stream = stream, .rows = rows};
    struct rp_tally *tally = &report.tally;
    int result = begin_report(&report, profile, type);
    size_t column = tally->column_count == 2 && tally->columns[1].type == type;
    bool first = has_margins(&tally->columns[0]), second = has_margins(&tally->columns[1]);
    /* A row has room for two margins. A thread's times are measured, and need none. */
    const struct table tables[] = {
        {&tally->functions,
         "function",
         "",
         true,
         "",
         {first && column == 0, second && column == 1}},
        {&tally->callers,
         "the program's function (in a system library)",
         "in ",
         false,
         "",
         {first, second}},
        {&tally->threads, "thread", "", false, "", {false, false}},
    };
    if (result > 0 && (first || second))
        fputs("± is a 95% margin of sampling error: 19 times in 20, the truth is within it.\n",
              stream);
    for (size_t i = 0; result > 0 && i < RP_COUNT(tables); i++)
        if (tables[i].rows != &tally->threads || tally->thread_count > 0)
            print_table(&report, &tables[i], column);
    if (result >= 0)
        print_caveats(stream, profile);
    rp_tally_free(tally);
    return RP_MIN(result, 0);
}

static void print_hottest(struct report *report, size_t column)
{
    struct rp_rows *rows = &report->tally.callers;
    struct table table = {rows, "most ", "in ", .heading_end = report->tally.columns[column].title};
    rp_tally_sort(rows, column);
    fputc('\n', report->stream);
    print_heading(report, &table);
    for (size_t i = 0; i < RP_MIN(rows->list.count, SUMMARY_ROWS); i++)
        if (rows->list.items[i].self[column].value != 0)
            print_row(report, &table, &rows->list.items[i]);
}

static void print_profiler(FILE *stream, const struct rp_profile *profile)
{
    struct rp_export_totals totals = rp_export_totals(profile);
    size_t cursor = 0, count = 0;
    fputc('\n', stream);
    for (const char *name; (name = rp_next_comment(profile, RP_COMMENT_SOURCE, &cursor));) {
        fputs(count++ ? " and " : "Running stacks: ", stream);
        rp_text_print(stream, name);
    }
    int64_t cpu_ns = rp_value_add(totals.profiler_cpu_ns, totals.observer_cpu_ns);
    fprintf(stream, "%sThe profiler used %s of CPU time.\n", count ? ". " : "",
            rp_format_amount(cpu_ns, RP_UNIT_NANOSECONDS).text);
}

int rp_report_summary(FILE *stream, const struct rp_profile *profile)
{
    struct report report = {.stream = stream, .rows = SUMMARY_ROWS};
    int result = begin_report(&report, profile, rp_tally_default_type(profile));
    for (size_t i = 0; result > 0 && i < report.tally.column_count; i++)
        print_hottest(&report, i);
    if (result > 0)
        print_profiler(stream, profile);
    rp_tally_free(&report.tally);
    return RP_MIN(result, 0);
}
