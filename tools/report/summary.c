#include "tools/report/summary.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "exporter/comments.h"
#include "proto/sample_types.h"
#include "tools/report/cells.h"
#include "tools/report/code_paths.h"

#define SUMMARY_ROWS 5
#define NAME_WIDTH 60
#define DETAIL_WIDTH 40
#define MARGIN_WIDTH 8
#define SIGNS_WIDTH 2 /* of a value and of its share */

struct report {
    FILE *stream;
    struct rp_tally *tally;
    size_t rows; /* 0 also leaves names whole */
};

struct table {
    struct rp_rows *rows;
    const char *heading; /* of the names */
    const char *detail_prefix;
    bool with_totals;
    const char *heading_end; /* may come from a file */
    bool with_margins[RP_MAX_COLUMNS];
    bool only_callee;
};

/* A change has its sign either way. */
static struct rp_cell with_sign(const struct report *report, struct rp_cell cell, int64_t value)
{
    if (!report->tally->is_difference || value <= 0 || cell.text[0] == '-')
        return cell;
    struct rp_cell longer;
    snprintf(longer.text, sizeof longer.text, "+%.30s", cell.text);
    return longer;
}

static void print_basis(const struct report *report)
{
    const struct rp_tally *tally = report->tally;
    fprintf(report->stream, "This is a difference of two profiles. Shares are of %s",
            tally->has_base ? "the earlier one's total" : "all gains and losses together");
    for (size_t i = 0; i < tally->column_count; i++)
        fprintf(report->stream, "%s%s", i ? " and " : ", ",
                rp_format_amount(tally->columns[i].whole, tally->columns[i].unit).text);
    fputs(".\n", report->stream);
}

static void print_selection(const struct report *report)
{
    const struct rp_tally *tally = report->tally;
    fputs("The filters kept", report->stream);
    for (size_t i = 0; i < tally->column_count; i++) {
        const struct rp_column *column = &tally->columns[i];
        int64_t before = column->unfiltered ? column->unfiltered->value : column->sum;
        fprintf(report->stream, "%s %s of %s", i ? " and" : "",
                column->sum ? rp_format_share(column->sum, before).text : "none",
                rp_format_amount(before, column->unit).text);
    }
    fputs(". Shares are of what they kept.\n", report->stream);
}

static void print_overview(const struct report *report, const struct rp_profile *profile)
{
    const struct rp_tally *tally = report->tally;
    for (size_t i = 0; i < tally->column_count; i++) {
        const struct rp_column *column = &tally->columns[i];
        int64_t margin =
            rp_column_cuts_threads(column) ? rp_column_margin(column, &column->uncertainty) : 0;
        fprintf(report->stream, "%s%s%s%s %s", i ? " and " : "",
                with_sign(report, rp_format_amount(column->sum, column->unit), column->sum).text,
                margin ? " ±" : "", margin ? rp_format_margin(margin, column->unit).text : "",
                strcmp(column->title, RP_TYPE_SAMPLES) == 0 ? "" : "of ");
        rp_text_print(report->stream, column->title);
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
    else if (tally->columns[0].unfiltered)
        print_selection(report);
}

static void print_heading(const struct report *report, const struct table *table)
{
    assert(report->tally->column_count <= RP_MAX_COLUMNS);
    for (size_t i = 0; i < report->tally->column_count; i++) {
        const char *title = report->tally->columns[i].title;
        bool is_known = report->tally->columns[i].is_known;
        int length = is_known ? (int)strcspn(title, " ") : 0; /* others are in the overview */
        int more = (table->with_margins[i] ? MARGIN_WIDTH : 0) +
                   (report->tally->is_difference ? SIGNS_WIDTH : 0);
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
    assert(index < RP_MAX_COLUMNS);
    const struct rp_column *column = &report->tally->columns[index];
    int sign_width = report->tally->is_difference;
    fprintf(report->stream, " %*s", 9 + sign_width,
            with_sign(report, rp_format_amount(amount->value, column->unit), amount->value).text);
    if (table->with_margins[index]) {
        int64_t margin = rp_column_margin(column, &amount->uncertainty);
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
    const struct rp_profile *text = &report->tally->text;
    for (size_t i = 0; i < report->tally->column_count; i++) {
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
    if (row->file || row->line) {
        const char *file = rp_profile_string(text, row->file);
        fputs("  ", report->stream);
        rp_print_name(report->stream, report->rows ? rp_path_tail(file, 2) : file, SIZE_MAX);
    }
    if (row->line)
        fprintf(report->stream, ":%" PRIu32, row->line);
    fputc('\n', report->stream);
}

static void print_table(const struct report *report, const struct table *table, size_t column)
{
    size_t count = 0, shown = 0;
    rp_tally_sort(table->rows, column);
    fputc('\n', report->stream);
    print_heading(report, table);
    for (size_t i = 0; i < table->rows->list.count; i++) {
        const struct rp_row *row = &table->rows->list.items[i];
        count += row->is_callee || !table->only_callee;
        if (shown < count && (!report->rows || shown < report->rows)) {
            print_row(report, table, row);
            shown++;
        }
    }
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

/* Returns whether there are tables to print. */
static bool begin_report(const struct report *report, const struct rp_profile *profile)
{
    if (profile->samples.count == 0) {
        fputs("The profile has no samples.\n", report->stream);
        return false;
    }
    print_overview(report, profile);
    return true;
}

static bool has_margins(const struct rp_column *column)
{
    return rp_column_margin(column, &column->uncertainty) > 0;
}

static void print_tables(const struct report *report, size_t column)
{
    struct rp_tally *tally = report->tally;
    bool first = has_margins(&tally->columns[0]), second = has_margins(&tally->columns[1]);
    if (first || second)
        fputs("± is a 95% margin of sampling error: 19 times in 20, the truth is within it.\n",
              report->stream);
    /* A row has room for two margins. */
    struct table table = {&tally->functions,
                          "function",
                          "",
                          true,
                          "",
                          {first && column == 0, second && column == 1},
                          tally->callee != NULL};
    print_table(report, &table, column);
    table = (struct table){&tally->callers, "the program's function (in a system library)", "in ",
                           .heading_end = "", .with_margins = {first, second}};
    if (tally->callee) {
        table.rows = &tally->calls;
        table.heading = "caller of ";
        table.heading_end = tally->callee;
    }
    print_table(report, &table, column);
    table = (struct table){&tally->threads, "thread", "", .heading_end = "",
                           .with_margins = {first && rp_column_cuts_threads(&tally->columns[0]),
                                            second && rp_column_cuts_threads(&tally->columns[1])}};
    if (!tally->callee && tally->thread_count > 0)
        print_table(report, &table, column);
}

void rp_report_tally(FILE *stream, struct rp_tally *tally, const struct rp_profile *profile,
                     int type, size_t rows)
{
    struct report report = {stream, tally, rows};
    if (begin_report(&report, profile))
        print_tables(&report, rp_tally_column(tally, type));
    print_caveats(stream, profile);
}

static void print_hottest(struct report *report, size_t column)
{
    struct rp_rows *rows = &report->tally->callers;
    struct table table = {rows, "most ", "in ",
                          .heading_end = report->tally->columns[column].title};
    rp_tally_sort(rows, column);
    fputc('\n', report->stream);
    print_heading(report, &table);
    for (size_t i = 0; i < RP_MIN(rows->list.count, SUMMARY_ROWS); i++)
        if (rows->list.items[i].self[column].value != 0)
            print_row(report, &table, &rows->list.items[i]);
}

static void print_sources(FILE *stream, const struct rp_profile *profile)
{
    size_t cursor = 0, count = 0;
    fputc('\n', stream);
    for (const char *name; (name = rp_next_comment(profile, RP_COMMENT_SOURCE, &cursor));) {
        fputs(count++ ? " and " : "Running stacks: ", stream);
        rp_text_print(stream, name);
    }
    fputs(count ? ".\n" : "", stream);
}

int rp_report_summary(FILE *stream, const struct rp_profile *profile)
{
    struct rp_tally tally = {0};
    struct report report = {stream, &tally, SUMMARY_ROWS};
    int result = rp_tally_by_type(&tally, profile, rp_tally_default_type(profile));
    bool has_tables = result == 0 && begin_report(&report, profile);
    for (size_t i = 0; has_tables && i < tally.column_count; i++)
        print_hottest(&report, i);
    if (has_tables)
        print_sources(stream, profile);
    rp_tally_free(&tally);
    return result;
}
