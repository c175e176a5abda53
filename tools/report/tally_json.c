#include "tools/report/tally_json.h"

#include "exporter/comments.h"
#include "proto/sample_types.h"

struct writer {
    struct rp_tally *tally;
    const char *names[RP_MAX_COLUMNS];
    size_t sorted_by;
};

static json_t *text_of(const struct writer *writer, uint32_t id)
{
    return id ? json_string(rp_profile_string(&writer->tally->text, id)) : json_null();
}

static json_t *unless_zero(int64_t number)
{
    return number ? json_integer(number) : json_null();
}

/* These two take over their values, and give NULL once anything has failed. */
static json_t *with(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *append(json_t *list, json_t *value)
{
    if (json_array_append_new(list, value) == 0)
        return list;
    json_decref(list);
    return NULL;
}

/* Two members, each by sample type. `amounts` has one for each column. */
static json_t *with_figures(const struct writer *writer, json_t *object, const char *key,
                            const char *margin_key, const struct rp_amount *amounts,
                            bool is_of_threads)
{
    json_t *values = json_object(), *margins = json_object();
    for (size_t i = 0; i < writer->tally->column_count; i++) {
        const struct rp_column *column = &writer->tally->columns[i];
        values = with(values, writer->names[i], json_integer(amounts[i].value));
        margins = with(margins, writer->names[i],
                       unless_zero(is_of_threads && !rp_column_cuts_threads(column)
                                       ? 0
                                       : rp_column_margin(column, &amounts[i].uncertainty)));
    }
    return with(with(object, key, values), margin_key, margins);
}

static json_t *row_json(const struct writer *writer, const struct rp_rows *rows,
                        const struct rp_row *row)
{
    const struct rp_tally *tally = writer->tally;
    json_t *object = with(json_object(), "name", text_of(writer, row->name));
    if (rows == &tally->threads) {
        object = with(object, "id", text_of(writer, row->thread_id));
        object = with(object, "process_id", text_of(writer, row->process_id));
    } else {
        object = with(object, "file", text_of(writer, row->file));
        object = with(object, "line", unless_zero(row->line));
    }
    if (rows == &tally->callers)
        object = with(object, "call", text_of(writer, row->detail));
    if (rows != &tally->functions)
        return with_figures(writer, object, "value", "margin", row->self, rows == &tally->threads);
    object = with_figures(writer, object, "self", "self_margin", row->self, false);
    return with_figures(writer, object, "total", "total_margin", row->total, false);
}

static json_t *rows_json(const struct writer *writer, struct rp_rows *rows)
{
    json_t *list = json_array();
    rp_tally_sort(rows, writer->sorted_by);
    for (size_t i = 0; list && i < rows->list.count; i++)
        list = append(list, row_json(writer, rows, &rows->list.items[i]));
    return list;
}

static json_t *types_json(const struct writer *writer)
{
    json_t *list = json_array();
    for (size_t i = 0; i < writer->tally->column_count; i++) {
        const struct rp_column *column = &writer->tally->columns[i];
        json_t *type = json_pack("{s:s, s:s, s:I}", "name", writer->names[i], "unit", column->unit,
                                 "total", (json_int_t)column->sum);
        type = with(type, "margin",
                    unless_zero(rp_column_cuts_threads(column)
                                    ? rp_column_margin(column, &column->uncertainty)
                                    : 0));
        type = with(type, "whole", json_integer(column->whole));
        type = with(type, "unfiltered",
                    json_integer(column->unfiltered ? column->unfiltered->value : column->sum));
        list = append(list, type);
    }
    return list;
}

static json_t *with_caveats(json_t *object, const struct rp_profile *profile)
{
    json_t *notes = json_array(), *losses = json_object();
    size_t cursor = 0;
    for (const char *note; (note = rp_export_next_note(profile, &cursor));)
        notes = append(notes, json_string(note));
    struct rp_export_totals totals = rp_export_totals(profile);
    for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++)
        if (totals.losses[loss] != 0)
            losses = with(losses, rp_loss_name(loss), json_integer(totals.losses[loss]));
    return with(with(object, "notes", notes), "losses", losses);
}

json_t *rp_tally_json(struct rp_tally *tally, const struct rp_profile *profile, int type)
{
    struct writer writer = {tally, .sorted_by = rp_tally_column(tally, type)};
    for (size_t i = 0; i < tally->column_count; i++) {
        const struct rp_column *column = &tally->columns[i];
        const char *name = rp_profile_string(profile, profile->types.items[column->type].type);
        writer.names[i] = column->is_known ? rp_sample_type_named(name)->name : name;
    }
    json_t *object = with(json_object(), "duration_ns", unless_zero(profile->duration_ns));
    object = with(object, "is_difference", json_boolean(tally->is_difference));
    object = with(object, "types", types_json(&writer));
    object = with(object, "functions", rows_json(&writer, &tally->functions));
    object = with(object, "own_functions", rows_json(&writer, &tally->callers));
    object = with(object, "threads",
                  tally->thread_count ? rows_json(&writer, &tally->threads) : json_array());
    object =
        with(object, "callers", tally->callee ? rows_json(&writer, &tally->calls) : json_null());
    return with_caveats(object, profile);
}
