/* How the windows of one process follow one another. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "tools/validate/subject.h"
#include "tools/validate/validate.h"

/* Other tools stamp a window's end and the next one's start at different moments. */
#define FOREIGN_MARGIN_NS RP_SECOND

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_series(const struct rp_validated_window *a, const struct rp_validated_window *b)
{
    int order = strcmp(a->runtime_id, b->runtime_id);
    return order ? order : strcmp(a->kind, b->kind);
}

static int by_place(const void *left, const void *right)
{
    const struct rp_validation *first = *(struct rp_validation *const *)left;
    const struct rp_validation *second = *(struct rp_validation *const *)right;
    const struct rp_validated_window *a = &first->window, *b = &second->window;
    int orders[] = {compare_series(a, b), ORDER(a->sequence, b->sequence),
                    ORDER(a->part_first, b->part_first),
                    ORDER(a->start_epoch_ns, b->start_epoch_ns)};
    for (size_t i = 0; i < RP_COUNT(orders); i++)
        if (orders[i])
            return orders[i];
    return ORDER(first, second);
}

/* The same window again, or another part of it. */
static bool is_same_window(const struct rp_validated_window *a, const struct rp_validated_window *b)
{
    if (compare_series(a, b) != 0 || a->sequence != b->sequence)
        return false;
    return (a->part_total > 0 && a->part_total == b->part_total) ||
           (a->start_epoch_ns == b->start_epoch_ns && a->end_epoch_ns == b->end_epoch_ns);
}

static void check_parts(struct rp_validation *const *parts, size_t count)
{
    const struct rp_validated_window *first = &parts[0]->window;
    int64_t samples = 0, cpu_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const struct rp_validated_window *part = &parts[i]->window;
        if (i > 0 && part->part_first == parts[i - 1]->window.part_first) {
            rp_findings_add(&parts[i]->findings, RP_RULE_SERIES_REPEATED,
                            RP_FIGURES({"start_ns", part->start_epoch_ns}),
                            "This window of process %s is there twice.", part->runtime_id);
            continue;
        }
        samples = rp_value_add(samples, part->part_count);
        cpu_ns = rp_value_add(cpu_ns, part->cpu_ns);
    }
    struct rp_findings *findings = &parts[count - 1]->findings;
    if (samples < first->part_total)
        rp_findings_add(findings, RP_RULE_SERIES_PART_MISSING,
                        RP_FIGURES({"samples", samples}, {"expected_samples", first->part_total}),
                        "Its window was split, and the parts here hold %" PRId64 " of its %" PRId64
                        " samples, so the CPU total was not checked.",
                        samples, first->part_total);
    else if (first->part_total > 0)
        rp_compare_cpu_total(findings, cpu_ns, first->expected_cpu_ns);
}

static bool check_sequence(const struct rp_validated_window *before, struct rp_validation *later)
{
    const struct rp_validated_window *window = &later->window;
    if (before->sequence < 0 || window->sequence - before->sequence == 1)
        return true;
    json_t *figures =
        RP_FIGURES({"profile_seq", window->sequence}, {"previous_profile_seq", before->sequence});
    if (window->sequence == before->sequence)
        rp_findings_add(&later->findings, RP_RULE_SERIES_SEQ_ORDER, figures,
                        "Two different windows of process %s have profile_seq %" PRId64 ".",
                        window->runtime_id, window->sequence);
    else
        rp_findings_add(&later->findings, RP_RULE_SERIES_SEQ_SKIPPED, figures,
                        "Process %s goes from profile_seq %" PRId64 " to %" PRId64 ".",
                        window->runtime_id, before->sequence, window->sequence);
    return false;
}

static void check_succession(const struct rp_validated_window *before, struct rp_validation *later)
{
    const struct rp_validated_window *window = &later->window;
    bool is_next = check_sequence(before, later);
    /* Pyroscope's parts are a millisecond apart, so only the first has the window's times. */
    if (before->part_first > 0 || window->part_first > 0)
        return;
    int64_t gap_ns = window->start_epoch_ns - before->end_epoch_ns;
    int64_t margin_ns = window->is_rumprof ? RP_MS : FOREIGN_MARGIN_NS;
    json_t *figures =
        RP_FIGURES({"start_ns", window->start_epoch_ns}, {"previous_end_ns", before->end_epoch_ns});
    /* The reason may be a clock that was set back. */
    bool is_explained = window->explains_gap_before;
    if (gap_ns < -margin_ns && !is_explained)
        rp_findings_add(&later->findings, RP_RULE_SERIES_OVERLAP, figures,
                        "It starts %s before the previous window of process %s ends.",
                        rp_time_text(-gap_ns).text, window->runtime_id);
    /* Without profile_seq, nothing says that these two should be neighbours. */
    else if (gap_ns > margin_ns && is_next && window->sequence >= 0 && !is_explained &&
             !before->explains_gap_after)
        rp_findings_add(&later->findings, RP_RULE_SERIES_GAP, figures,
                        "It starts %s after the previous window of process %s ends, and gives no "
                        "reason.",
                        rp_time_text(gap_ns).text, window->runtime_id);
    else
        json_decref(figures);
}

int rp_validate_series(struct rp_validation *validations, size_t count)
{
    struct rp_validation **sorted = calloc(count + 1, sizeof(struct rp_validation *));
    if (!sorted)
        return -ENOMEM;
    size_t members = 0;
    for (size_t i = 0; i < count; i++)
        if (validations[i].window.runtime_id[0])
            sorted[members++] = &validations[i];
    qsort(sorted, members, sizeof(struct rp_validation *), by_place);
    const struct rp_validated_window *before = NULL;
    for (size_t first = 0, end; first < members; first = end) {
        const struct rp_validated_window *window = &sorted[first]->window;
        for (end = first + 1; end < members && is_same_window(window, &sorted[end]->window);)
            end++;
        check_parts(sorted + first, end - first);
        if (before && compare_series(before, window) == 0)
            check_succession(before, sorted[first]);
        before = window;
    }
    free(sorted);
    for (size_t i = 0; i < count; i++)
        if (validations[i].findings.failed)
            return -ENOMEM;
    return 0;
}
