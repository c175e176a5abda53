/*
 * The arithmetic is prof-correctness's, so that both find the same errors. A check that passes only
 * because its margin reaches down to nothing is a warning here, and does not count as held.
 */
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "sdk/settings/paths.h"
#include "tools/validate/expect/expectation.h"

struct check {
    struct rp_expectation *expectation;
    const struct rp_expected_type *type;
    const struct rp_profile *profile;
    struct rp_findings *findings;
    bool is_excused;
};

static bool applies(const struct rp_expected_type *type, const char *path)
{
    if (!type->files)
        return true;
    /* PCRE2 refuses text that is no UTF-8, where Go reads U+FFFD. */
    const char *name = rp_path_base_name(path);
    struct rp_buffer valid = {0};
    rp_text_append_utf8(&valid, name, strlen(name));
    bool matches = rp_pattern_match(type->files, valid.failed ? name : valid.data,
                                    valid.failed ? strlen(name) : valid.size) > 0;
    rp_buffer_free(&valid);
    return matches;
}

void rp_expectation_choose(struct rp_expectation *expectation, const rp_names *paths,
                           struct rp_findings *findings)
{
    for (size_t t = 0; t < expectation->types.count; t++) {
        struct rp_expected_type *type = &expectation->types.items[t];
        size_t first = paths->count;
        for (size_t i = 0; i < paths->count; i++)
            if (applies(type, paths->items[i]) &&
                (first == paths->count || strcmp(paths->items[i], paths->items[first]) < 0))
                first = i;
        if (first < paths->count)
            type->first_path = paths->items[first];
        else
            rp_findings_add_each(findings, RP_RULE_EXPECT_NO_PROFILE,
                                 RP_FIGURES({"files", (int64_t)paths->count}),
                                 "No file's name matches /%s/, so %s was not checked.",
                                 type->files_text, type->name);
    }
}

/* From best to worst. */
enum verdict { HELD, UNPROVEN, FAILED };

static enum verdict judge(struct check *check, bool is_within_margin, bool is_proven)
{
    check->expectation->checks_made++;
    check->expectation->checks_held += is_within_margin && is_proven;
    return !is_within_margin ? FAILED : is_proven ? HELD : UNPROVEN;
}

/* Without names, a pattern that asks for one cannot even show that its function is absent. */
static bool is_proven(const struct check *check, const struct rp_expected_stack *stack,
                      int64_t expected, int64_t actual)
{
    if (actual != 0 || expected != 0)
        return actual != 0;
    return !stack || rp_intern_table_count(&check->profile->functions) > 0 ||
           rp_pattern_match(stack->pattern, "", 0) > 0;
}

static enum rp_rule unless_excused(const struct check *check, enum rp_rule rule)
{
    return check->is_excused ? RP_RULE_EXPECT_EXCUSED : rule;
}

/* With no `stack`, it is the sum of all the entries. */
static enum verdict check_value(struct check *check, const struct rp_expected_stack *stack,
                                int64_t actual)
{
    int64_t stated = (stack ? stack->value : check->type->sum).value;
    double expected = (double)stated;
    int64_t margin = stack ? stack->margin : check->type->margin;
    if (check->expectation->scales_by_duration && check->profile->duration_ns > 0)
        expected *= (double)check->profile->duration_ns / (double)RP_SECOND;
    double error_percent = fabs(((double)actual - expected) / fmax(expected, DBL_TRUE_MIN) * 100);
    enum verdict verdict =
        judge(check, error_percent <= (double)margin, is_proven(check, stack, stated, actual));
    if (verdict != FAILED)
        return verdict;
    json_t *figures = RP_FIGURES({"actual", actual}, {"margin", margin});
    json_object_set_new(figures, "expected", json_real(expected));
    rp_findings_add_each(
        check->findings, unless_excused(check, stack ? RP_RULE_EXPECT_VALUE : RP_RULE_EXPECT_SUM),
        figures, "%s of %s%.600s%s is %" PRId64 ", and should be %.0f within %" PRId64 "%%.",
        check->type->name, stack ? "/" : "all entries", stack ? stack->text : "", stack ? "/" : "",
        actual, expected, margin);
    return FAILED;
}

static enum verdict check_percent(struct check *check, const struct rp_expected_stack *stack,
                                  int64_t actual, int64_t total)
{
    double exact = total ? (double)truncl((long double)actual * 100 / (long double)total) : 0;
    enum verdict verdict =
        judge(check, fabs(exact - (double)stack->percent.value) <= (double)stack->margin,
              is_proven(check, stack, stack->percent.value, actual));
    if (verdict != FAILED)
        return verdict;
    int64_t percent = (int64_t)fmax(fmin(exact, INT32_MAX), INT32_MIN);
    rp_findings_add_each(
        check->findings, unless_excused(check, RP_RULE_EXPECT_PERCENT),
        RP_FIGURES({"actual", percent}, {"expected", stack->percent.value},
                   {"margin", stack->margin}),
        "%s of /%.600s/ is %" PRId64 "%%, and should be %" PRId64 "%% within %" PRId64 " points.",
        check->type->name, stack->text, percent, stack->percent.value, stack->margin);
    return FAILED;
}

static void report_no_match(struct check *check, const struct rp_expected_stack *stack)
{
    rp_findings_add_each(
        check->findings, unless_excused(check, RP_RULE_EXPECT_NO_MATCH), NULL,
        "%s%.600s%s%s matches no %s, so what is expected of it is not confirmed.%s",
        stack ? "/" : "", stack ? stack->text : "The sum of all entries", stack ? "/" : "",
        stack && stack->labels.count ? " with its labels" : "", check->type->name,
        rp_intern_table_count(&check->profile->functions) == 0
            ? " The profile has no function names."
            : "");
}

static enum verdict check_stack(struct check *check, const struct rp_expected_stack *stack,
                                int64_t actual, int64_t total)
{
    /* Its only purpose is then to add to the sum. */
    if (!stack->value.is_set && !stack->percent.is_set)
        return is_proven(check, stack, check->type->sum.value, actual) ? HELD : UNPROVEN;
    enum verdict of_value = stack->value.is_set ? check_value(check, stack, actual) : HELD;
    enum verdict of_percent =
        stack->percent.is_set ? check_percent(check, stack, actual, total) : HELD;
    return RP_MAX(of_value, of_percent);
}

static void check_type(struct check *check)
{
    const struct rp_expected_type *type = check->type;
    int index = rp_profile_find_type(check->profile, type->name);
    if (index < 0 || check->profile->samples.count == 0) {
        rp_findings_add_each(check->findings, RP_RULE_EXPECT_TYPE_MISSING, NULL,
                             "It has no samples of the type %s.", type->name);
        return;
    }
    int64_t total = rp_profile_sum(check->profile, index), all = 0;
    for (size_t i = 0; i < type->stacks.count; i++) {
        const struct rp_expected_stack *stack = &type->stacks.items[i];
        int64_t sum;
        int result = rp_expected_stack_sum(stack, check->profile, index, &sum);
        check->findings->failed |= result == -ENOMEM;
        if (result < 0) {
            rp_findings_add_each(check->findings, RP_RULE_EXPECT_TOO_COSTLY, NULL,
                                 "/%.600s/ takes too much work to match, so %s was not checked.",
                                 stack->text, type->name);
            return;
        }
        if (check_stack(check, stack, sum, total) == UNPROVEN)
            report_no_match(check, stack);
        all = rp_value_add(all, sum);
    }
    if (type->sum.is_set && check_value(check, NULL, all) == UNPROVEN)
        report_no_match(check, NULL);
}

void rp_expectation_check(struct rp_expectation *expectation, const char *path,
                          const struct rp_profile *profile, struct rp_findings *findings)
{
    for (size_t i = 0; i < expectation->types.count; i++) {
        const struct rp_expected_type *type = &expectation->types.items[i];
        if (applies(type, path))
            check_type(&(struct check){expectation, type, profile, findings,
                                       expectation->excuses_first && path == type->first_path});
    }
}
