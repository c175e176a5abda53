#include "tools/why/explain.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/why/wording.h"

/* What the selection holds of one cause. Index 0 stands for the selection as a whole. */
struct sum {
    double time_ns, idle_ns;
    uint32_t place_count; /* of the causes that it has gathered */
    uint32_t line;        /* 1 + the index of the line that counts it, or 0 */
    bool is_listed;       /* it, or the one cause that it has gathered */
};

struct explainer {
    const struct rp_why *why;
    struct rp_why_selection selection;
    uint32_t own_thread; /* the event's, if that alone is explained: none of its time is idle */
    struct sum *sums;
    struct rp_explanation *result;
    bool failed;
};

struct slots {
    const char *who, *where;
    double time_ns, share, local_share;
    uint32_t count;
};

static double selected_time(const struct explainer *explainer, const struct rp_why_part *part)
{
    const struct rp_why_span *span = &explainer->why->spans.items[part->span];
    const struct rp_why_event *event = explainer->selection.event;
    if ((explainer->selection.threads && !explainer->selection.threads[span->thread]) ||
        (explainer->own_thread && span->thread != explainer->own_thread))
        return 0;
    if (!event)
        return (double)part->time_ns;
    int64_t overlap_ns =
        RP_MIN(part->end_ns, event->end_ns) - RP_MAX(part->start_ns, event->start_ns);
    if (!span->is_placed || overlap_ns <= 0 ||
        (event->process && rp_why_thread(explainer->why, span->thread)->process != event->process))
        return 0;
    return (double)part->time_ns * ((double)overlap_ns / (double)(part->end_ns - part->start_ns));
}

static bool is_left_out(const struct explainer *explainer, const struct rp_why_part *part)
{
    return !explainer->own_thread && explainer->why->spans.items[part->span].is_idle;
}

static void add_up(struct explainer *explainer)
{
    const struct rp_why *why = explainer->why;
    for (size_t i = 0; i < rp_why_part_count(why); i++) {
        struct rp_why_part part = rp_why_part(why, i);
        double time_ns = selected_time(explainer, &part);
        struct sum *sum = &explainer->sums[part.cause];
        bool is_idle = is_left_out(explainer, &part);
        *(is_idle ? &sum->idle_ns : &sum->time_ns) += time_ns;
        if (i < why->spans.count)
            *(is_idle ? &explainer->sums->idle_ns : &explainer->sums->time_ns) += time_ns;
    }
}

static int compare_causes(const void *left, const void *right, void *context)
{
    const struct sum *sums = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (sums[a].time_ns != sums[b].time_ns)
        return sums[a].time_ns > sums[b].time_ns ? -1 : 1;
    return (a > b) - (a < b);
}

/* What a cause needs for a line, among those with one parent. */
struct bar {
    double least_ns;
    size_t most;     /* with lines of their own */
    uint32_t exempt; /* the largest, if it gets a line in any case */
};

static bool is_worth_a_line(const struct explainer *explainer, uint32_t id, struct bar bar)
{
    return explainer->sums[id].time_ns >= bar.least_ns || id == bar.exempt ||
           rp_why_cause(explainer->why, id)->leads_to_deadlock;
}

/* Replaces the causes that are too small for a line by those that gather them, if several. */
static size_t gather_small_causes(struct explainer *explainer, uint32_t *ids, size_t count,
                                  struct bar bar)
{
    struct sum *sums = explainer->sums;
    size_t named = 0, kept;
    for (size_t i = 0; i < count; i++) {
        const struct rp_why_cause *cause = rp_why_cause(explainer->why, ids[i]);
        if (!cause->rest || cause->leads_to_deadlock ||
            (i < bar.most && is_worth_a_line(explainer, ids[i], bar))) {
            uint32_t id = ids[i];
            ids[i] = ids[named];
            ids[named++] = id;
        } else {
            sums[cause->rest].time_ns += sums[ids[i]].time_ns;
            sums[cause->rest].place_count++;
        }
    }
    kept = named;
    for (size_t i = named; i < count; i++) {
        uint32_t rest = rp_why_cause(explainer->why, ids[i])->rest;
        if (!sums[rest].is_listed)
            ids[kept++] = sums[rest].place_count > 1 ? rest : ids[i];
        sums[rest].is_listed = true;
    }
    return kept;
}

static void choose_lines(struct explainer *explainer, uint32_t parent, double whole_ns,
                         unsigned depth)
{
    const struct rp_why *why = explainer->why;
    struct sum *sums = explainer->sums;
    RP_ARRAY(uint32_t) ids = {0};
    for (uint32_t id = 1; id <= why->causes.count; id++)
        if (rp_why_cause(why, id)->parent == parent && sums[id].time_ns > 0)
            explainer->failed |= !rp_array_push(&ids, id);
    if (!ids.items)
        return;
    qsort_r(ids.items, ids.count, sizeof *ids.items, compare_causes, sums);
    /* Further down a chain, a share of a share would soon be a line about nothing. */
    bool is_deep = depth > 2;
    struct bar bar = {RP_WHY_LEAST_SHARE * (is_deep ? sums->time_ns : whole_ns),
                      parent ? RP_WHY_MAX_HOLDER_CAUSES : RP_WHY_MAX_CAUSES,
                      is_deep ? 0 : ids.items[0]};
    ids.count = gather_small_causes(explainer, ids.items, ids.count, bar);
    qsort_r(ids.items, ids.count, sizeof *ids.items, compare_causes, sums);
    for (size_t i = 0; i < ids.count && !explainer->failed; i++) {
        uint32_t id = ids.items[i];
        if (!is_worth_a_line(explainer, id, bar))
            continue;
        struct rp_why_line line = {.depth = depth,
                                   .cause = id,
                                   .place_count = RP_MAX(sums[id].place_count, 1),
                                   .time_ns = RP_MIN(sums[id].time_ns, whole_ns)};
        explainer->failed |= !rp_array_push(&explainer->result->lines, line);
        sums[id].line = (uint32_t)explainer->result->lines.count;
        if (rp_why_cause(why, id)->activity == RP_ACTIVITY_LOCK)
            choose_lines(explainer, id, line.time_ns, depth + 1);
    }
    free(ids.items);
}

static void count_thread(struct explainer *explainer, struct rp_intern_table *seen, uint32_t index,
                         uint32_t thread)
{
    struct rp_why_line *line = &explainer->result->lines.items[index];
    uint32_t key[] = {index, thread}, known = rp_intern_table_count(seen);
    uint32_t id = rp_intern_table_add(seen, key, sizeof key);
    explainer->failed |= !id;
    if (id > known)
        line->thread = ++line->thread_count == 1 ? thread : 0;
}

static void count_threads(struct explainer *explainer, uint32_t total_line)
{
    const struct rp_why *why = explainer->why;
    struct rp_intern_table seen = {0};
    for (size_t i = 0; i < rp_why_part_count(why); i++) {
        struct rp_why_part part = rp_why_part(why, i);
        if (is_left_out(explainer, &part) || selected_time(explainer, &part) <= 0)
            continue;
        uint32_t rest = rp_why_cause(why, part.cause)->rest;
        uint32_t line = explainer->sums[part.cause].line;
        line = line || !rest ? line : explainer->sums[rest].line;
        if (line)
            count_thread(explainer, &seen, line - 1, part.thread);
        if (i < why->spans.count)
            count_thread(explainer, &seen, total_line, part.thread);
    }
    rp_intern_table_free(&seen);
}

static void fill(struct rp_buffer *out, const char *text, const struct slots *slots)
{
    for (; text && *text; text++) {
        if (*text == *RP_SLOT_WHO || *text == *RP_SLOT_WHERE)
            fill(out, *text == *RP_SLOT_WHO ? slots->who : slots->where, slots);
        else if (*text == *RP_SLOT_TIME)
            rp_why_word_time(out, slots->time_ns);
        else if (*text == *RP_SLOT_SHARE || *text == *RP_SLOT_LOCAL)
            rp_buffer_printf(
                out, "%.0f%%",
                floor(100 * (*text == *RP_SLOT_SHARE ? slots->share : slots->local_share) + 0.5));
        else if (*text == *RP_SLOT_COUNT)
            rp_buffer_printf(out, "%u", slots->count);
        else if (*text != *RP_SLOT_NAME)
            rp_buffer_append(out, text, 1);
    }
}

static double time_in_function(const struct explainer *explainer, const struct rp_why_cause *of)
{
    double time_ns = 0;
    for (uint32_t id = 1; id <= explainer->why->causes.count; id++) {
        const struct rp_why_cause *cause = rp_why_cause(explainer->why, id);
        if (cause->parent == of->parent && cause->function == of->function)
            time_ns += explainer->sums[id].time_ns + explainer->sums[id].idle_ns;
    }
    return time_ns;
}

static void write_line(struct explainer *explainer, struct rp_why_line *line, const char *text,
                       bool is_same_thread)
{
    const struct rp_why *why = explainer->why;
    struct rp_buffer who = {0};
    fill(&who,
         is_same_thread ? rp_why_phrase(RP_PHRASE_SAME_THREAD)
         : line->thread ? rp_why_string(why, rp_why_thread(why, line->thread)->title)
                        : rp_why_phrase(RP_PHRASE_THREADS),
         &(struct slots){.count = line->thread_count});
    struct slots slots = {who.data, .time_ns = line->time_ns,
                          .share = line->time_ns / explainer->result->total_ns,
                          .count = line->place_count};
    if (line->cause)
        slots.local_share =
            line->time_ns / time_in_function(explainer, rp_why_cause(why, line->cause));
    fill(&line->text, text, &slots);
    explainer->failed |= who.failed || line->text.failed;
    rp_buffer_free(&who);
}

static void add_remark(struct explainer *explainer, const char *text, struct slots slots)
{
    struct rp_why_line line = {0};
    fill(&line.text, text, &slots);
    if (line.text.failed || !rp_array_push(&explainer->result->lines, line)) {
        explainer->failed = true;
        rp_buffer_free(&line.text);
    }
}

static void explain_busy_time(struct explainer *explainer)
{
    struct rp_explanation *result = explainer->result;
    const struct rp_why_event *event = explainer->selection.event;
    uint32_t first = (uint32_t)result->lines.count;
    explainer->failed |=
        !rp_array_push(&result->lines, (struct rp_why_line){.time_ns = result->total_ns});
    choose_lines(explainer, 0, result->total_ns, 1);
    if (explainer->failed)
        return;
    count_threads(explainer, first);
    struct rp_why_line *total = &result->lines.items[first];
    if (!explainer->own_thread)
        write_line(explainer, total,
                   rp_why_phrase(explainer->why->has_wall_time ? RP_PHRASE_WALL_TOTAL
                                                               : RP_PHRASE_CPU_TOTAL),
                   false);
    else if (event &&
             total->time_ns < RP_WHY_FULL_COVER * (double)(event->end_ns - event->start_ns))
        write_line(explainer, total, rp_why_phrase(RP_PHRASE_COVERED), false);
    for (struct rp_why_line *line = total + 1; line < result->lines.items + result->lines.count;
         line++) {
        struct rp_buffer text = {0};
        rp_why_word_cause(&text, explainer->why, line->cause);
        write_line(explainer, line, text.data, line->depth == 1 && total->thread);
        explainer->failed |= text.failed;
        rp_buffer_free(&text);
    }
    if (total->text.size == 0)
        memmove(total, total + 1, (--result->lines.count - first) * sizeof *total);
}

static void explain_idle_time(struct explainer *explainer)
{
    uint32_t most = 1;
    for (uint32_t id = 2; id <= explainer->why->causes.count; id++)
        if (explainer->sums[id].idle_ns > explainer->sums[most].idle_ns)
            most = id;
    struct rp_buffer place = {0};
    rp_why_word_place(&place, explainer->why, most);
    add_remark(
        explainer,
        rp_why_phrase(explainer->result->total_ns > 0 ? RP_PHRASE_SOME_IDLE : RP_PHRASE_ALL_IDLE),
        (struct slots){.where = place.data, .time_ns = explainer->result->idle_ns});
    explainer->failed |= place.failed;
    rp_buffer_free(&place);
}

int rp_why_explain(const struct rp_why *why, struct rp_why_selection selection,
                   struct rp_explanation *explanation)
{
    struct explainer explainer = {
        why, selection, selection.event && !selection.threads ? selection.event->thread : 0,
        calloc(why->causes.count + 1, sizeof *explainer.sums), .result = explanation};
    if (!explainer.sums)
        return -ENOMEM;
    add_up(&explainer);
    explanation->total_ns = explainer.sums->time_ns;
    explanation->idle_ns = explainer.sums->idle_ns;
    if (selection.event) {
        struct rp_buffer heading = {0};
        rp_why_word_event(&heading, why, selection.event);
        add_remark(&explainer, heading.data, (struct slots){0});
        explainer.failed |= heading.failed;
        rp_buffer_free(&heading);
    }
    if (explanation->total_ns > 0)
        explain_busy_time(&explainer);
    if (explanation->idle_ns > 0)
        explain_idle_time(&explainer);
    if (explanation->total_ns + explanation->idle_ns <= 0)
        add_remark(&explainer, rp_why_phrase(RP_PHRASE_EMPTY), (struct slots){0});
    else if (why->has_guesses)
        add_remark(&explainer, rp_why_phrase(RP_PHRASE_GUESSED), (struct slots){0});
    free(explainer.sums);
    return explainer.failed ? -ENOMEM : 0;
}

void rp_explanation_free(struct rp_explanation *explanation)
{
    for (size_t i = 0; i < explanation->lines.count; i++)
        rp_buffer_free(&explanation->lines.items[i].text);
    free(explanation->lines.items);
}

int rp_why_print(FILE *stream, const struct rp_why *why, struct rp_why_selection selection)
{
    struct rp_explanation explanation = {0};
    int result = rp_why_explain(why, selection, &explanation);
    for (size_t i = 0; result == 0 && i < explanation.lines.count; i++)
        fprintf(stream, "%*s%s\n", 2 * (int)explanation.lines.items[i].depth, "",
                explanation.lines.items[i].text.data);
    rp_explanation_free(&explanation);
    return result;
}
