/* From slices, through their labels and the tally, to margins. The generator is seeded. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "exporter/intervals.h"
#include "proto/sample_types.h"
#include "tests/unit/cmocka.h"
#include "tools/report/tally.h"

#define PERIOD_NS (10 * RP_MS)
#define TRIALS 400

enum { WALL, CPU };
enum { SUBJECT = 1, OTHER, THIRD }; /* stacks */
static const char *const names[] = {"", "subject", "other", "third"};

static struct rp_profile new_profile(void)
{
    struct rp_profile profile = {.period = PERIOD_NS};
    rp_sample_type_add(&profile, RP_SAMPLE_WALL);
    rp_sample_type_add(&profile, RP_SAMPLE_CPU);
    profile.period_type = profile.types.items[0];
    for (uint32_t id = SUBJECT; id <= THIRD; id++) {
        struct rp_function function = {.name = rp_profile_add_string(&profile, names[id])};
        struct rp_line line = {.function = rp_profile_add_function(&profile, function)};
        rp_profile_add_stack(
            &profile, 0, rp_profile_add_location(&profile, (struct rp_location){id, 0, 1, &line}));
    }
    return profile;
}

static void add_thread(struct rp_profile *profile, const struct rp_slice *slices, size_t count)
{
    int64_t doubt_permille = rp_thread_doubt_permille(slices, count);
    for (size_t i = 0; i < count; i++) {
        struct rp_intervals intervals = {0};
        struct rp_label labels[RP_MAX_INTERVAL_LABELS];
        rp_intervals_add(&intervals, &slices[i], PERIOD_NS);
        size_t label_count = rp_interval_labels(profile, &intervals, doubt_permille, labels);
        rp_profile_accumulate(profile, slices[i].stack,
                              rp_profile_add_labels(profile, labels, label_count),
                              (int64_t[]){slices[i].wall_ns, slices[i].cpu_ns});
    }
}

struct figure {
    int64_t value_ns, margin_ns;
};

static struct figure figure_of(const struct rp_profile *profile, uint32_t stack, int column)
{
    struct rp_tally tally = {0};
    assert_int_equal(rp_tally_by_type(&tally, profile, 0), 0);
    struct figure figure = {0}; /* a function without samples has no row */
    for (size_t i = 0; i < tally.functions.list.count; i++) {
        const struct rp_row *row = &tally.functions.list.items[i];
        if (strcmp(rp_profile_string(&tally.text, row->name), names[stack]) == 0)
            figure = (struct figure){
                row->self[column].value,
                rp_column_margin(&tally.columns[column], &row->self[column].uncertainty)};
    }
    rp_tally_free(&tally);
    return figure;
}

/* Threads that are seen `count` times in all, each time in the subject with that chance. */
struct threads {
    size_t count;
    double chance;
    struct rp_slice slice;
};

/* Adds what a sampler would find, and returns the subject's true time. */
static double simulate(struct rp_profile *profile, struct threads threads, int column)
{
    struct rp_slice *slices = calloc(threads.count + 1, sizeof *slices);
    for (size_t i = 0; i < threads.count; i++) {
        slices[i] = threads.slice;
        slices[i].stack = drand48() < threads.chance ? SUBJECT : OTHER;
    }
    add_thread(profile, slices, threads.count);
    free(slices);
    return threads.chance * (double)threads.count *
           (double)(column == CPU ? threads.slice.cpu_ns : threads.slice.wall_ns);
}

static void check_coverage(struct threads first, struct threads second, int column)
{
    int covered = 0;
    double squares = 0, margins = 0;
    srand48(1);
    for (int trial = 0; trial < TRIALS; trial++) {
        struct rp_profile profile = new_profile();
        double true_ns = simulate(&profile, first, column);
        true_ns += simulate(&profile, second, column);
        struct figure figure = figure_of(&profile, SUBJECT, column);
        double error_ns = fabs((double)figure.value_ns - true_ns);
        covered += error_ns <= (double)figure.margin_ns;
        squares += error_ns * error_ns;
        margins += (double)figure.margin_ns;
        rp_profile_free(&profile);
    }
    /* The narrowest honest margin is 1.96 times the real spread. */
    double width = margins / TRIALS / (1.96 * sqrt(squares / TRIALS));
    print_message("covered %.1f%%, at %.2f times the narrowest\n", 100.0 * covered / TRIALS, width);
    assert_true(covered >= TRIALS * 94 / 100);
    assert_true(width < 1.7);
}

static struct rp_slice look(int64_t interval_ns)
{
    return (struct rp_slice){.wall_ns = interval_ns, .interval_ns = interval_ns};
}

static void the_margin_covers_rare_and_common_functions(void **state)
{
    (void)state;
    const double chances[] = {0.01, 0.1, 0.5, 0.97};
    for (size_t i = 0; i < RP_COUNT(chances); i++)
        check_coverage((struct threads){500, chances[i], look(PERIOD_NS)}, (struct threads){0},
                       WALL);
}

static void the_margin_covers_threads_that_are_seldom_looked_at(void **state)
{
    (void)state;
    struct threads main_thread = {300, 0.3, look(PERIOD_NS)};
    check_coverage(main_thread, (struct threads){600, 0.03, look(2 * RP_SECOND)}, WALL);
    /* Nor do they widen the margin of a function that they never call. */
    check_coverage(main_thread, (struct threads){100, 0, look(2 * RP_SECOND)}, WALL);
}

static void the_margin_covers_samples_that_were_stretched(void **state)
{
    (void)state;
    struct rp_slice sample = {
        .wall_ns = 9 * PERIOD_NS, .cpu_ns = 3 * PERIOD_NS / 2, .interval_ns = PERIOD_NS};
    check_coverage((struct threads){300, 0.3, sample}, (struct threads){0}, WALL);
    sample.wall_ns = sample.cpu_ns;
    check_coverage((struct threads){300, 0.3, sample}, (struct threads){0}, CPU);
}

static struct rp_profile profile_with_doubt(int64_t doubt_ns)
{
    struct rp_slice slices[100];
    struct rp_profile profile = new_profile();
    for (size_t i = 0; i < RP_COUNT(slices); i++)
        slices[i] = (struct rp_slice){.stack = i < 90 ? OTHER : SUBJECT,
                                      .wall_ns = 2 * PERIOD_NS,
                                      .cpu_ns = PERIOD_NS,
                                      .interval_ns = PERIOD_NS,
                                      .doubt_ns = i ? 0 : doubt_ns};
    add_thread(&profile, slices, RP_COUNT(slices));
    slices[1].stack = THIRD;
    add_thread(&profile, &slices[1], 1);
    return profile;
}

static void a_threads_doubt_adds_in_full_to_each_of_its_functions(void **state)
{
    (void)state;
    struct rp_profile sure = profile_with_doubt(0), doubtful = profile_with_doubt(125 * RP_MS);
    for (int64_t copies = 1; copies <= 2; copies++) {
        struct rp_profile with = {0}, without = {0};
        for (int i = 0; i < copies; i++) {
            struct rp_merge_options options = {.drop_labels = true};
            assert_int_equal(rp_profile_merge(&with, &doubtful, &options, NULL), 0);
            assert_int_equal(rp_profile_merge(&without, &sure, &options, NULL), 0);
        }
        for (uint32_t stack = SUBJECT; stack <= THIRD; stack++)
            for (int column = WALL; column <= CPU; column++)
                assert_int_equal(figure_of(&with, stack, column).margin_ns -
                                     figure_of(&without, stack, column).margin_ns,
                                 stack == THIRD ? 0 : copies * (column == CPU ? 125 : 250) * RP_MS);
        rp_profile_free(&with);
        rp_profile_free(&without);
    }
    rp_profile_free(&sure);
    rp_profile_free(&doubtful);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_margin_covers_rare_and_common_functions),
        cmocka_unit_test(the_margin_covers_threads_that_are_seldom_looked_at),
        cmocka_unit_test(the_margin_covers_samples_that_were_stretched),
        cmocka_unit_test(a_threads_doubt_adds_in_full_to_each_of_its_functions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
