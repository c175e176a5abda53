/* Simulated threads, which alternate between a long wait and a short one, looked at in rounds. */
#include "sampler/linux/rounds.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "tests/unit/cmocka.h"

#define THREADS 100
#define RUNS 40
#define PERIOD_NS (10 * RP_MS)
#define DURATION_NS (60 * RP_SECOND)

struct pattern {
    int64_t long_ns, short_ns;
    bool is_regular;    /* every wait has just that length */
    bool is_together;   /* all threads begin each wait at one instant */
    int64_t life_waits; /* unless 0, a thread ends after so many short waits, and another begins */
};

struct thread {
    int64_t until_ns, waits;
    struct rp_look look;
    int64_t credited_until_ns;
    bool is_short, was_found_short;
};

static struct rp_rounds rounds;
static struct thread threads[THREADS];
static uint64_t dice;
static double true_ns, found_ns;

static int64_t draw_wait(const struct pattern *pattern, int64_t mean_ns)
{
    return pattern->is_regular ? mean_ns
                               : mean_ns / 2 + (int64_t)(rp_random_next(&dice) % (uint64_t)mean_ns);
}

/* As the exporter reads state records: each holds until the next. */
static void record(struct thread *thread, int64_t since_ns, bool is_short)
{
    found_ns += thread->was_found_short ? (double)(since_ns - thread->credited_until_ns) : 0;
    thread->credited_until_ns = since_ns;
    thread->was_found_short = is_short;
}

static void live_until(const struct pattern *pattern, size_t index, int64_t now_ns)
{
    for (struct thread *thread = &threads[index]; thread->until_ns <= now_ns;) {
        if (thread->is_short && ++thread->waits == pattern->life_waits) {
            record(thread, rp_rounds_leave(&rounds, index, thread->look), false);
            thread->look = rp_rounds_join(&rounds, index, thread->until_ns);
            thread->waits = 0;
        }
        thread->is_short = !thread->is_short;
        int64_t wait_ns =
            draw_wait(pattern, thread->is_short ? pattern->short_ns : pattern->long_ns);
        true_ns += thread->is_short ? (double)wait_ns : 0;
        thread->until_ns += wait_ns;
    }
}

/* The length and the kind of a round depend on what the last one found, as strongly as can be. */
static void begin_round(int64_t now_ns, unsigned short_count)
{
    rp_rounds_begin(&rounds, now_ns, short_count > THREADS / 40 ? 30 * RP_MS : 700 * RP_MS, true);
    for (size_t i = 0; i < THREADS; i++)
        threads[i].look = rp_rounds_plan(&rounds, i, short_count % 2);
}

/* The relative error in the short wait's time. */
static double simulate(const struct pattern *pattern, uint64_t seed, bool backdates)
{
    memset(&rounds, 0, sizeof rounds);
    rounds.random = rp_mix64(dice = seed);
    true_ns = found_ns = 0;
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = (struct thread){
            .until_ns = pattern->is_together
                            ? pattern->long_ns
                            : (int64_t)(rp_random_next(&dice) % (uint64_t)pattern->long_ns)};
    unsigned short_count = 0;
    begin_round(0, 0);
    for (int64_t now_ns = 0; now_ns < DURATION_NS;) {
        now_ns += PERIOD_NS / 2 + (int64_t)(rp_random_next(&dice) % PERIOD_NS);
        for (size_t i = 0; i < THREADS; i++)
            live_until(pattern, i, now_ns);
        for (size_t i; rp_rounds_take_due(&rounds, now_ns, &i);) {
            record(&threads[i], backdates ? threads[i].look.since_ns : now_ns, threads[i].is_short);
            short_count += threads[i].is_short;
        }
        if (now_ns >= rounds.end_ns) {
            begin_round(now_ns, short_count);
            short_count = 0;
        }
    }
    for (size_t i = 0; i < THREADS; i++)
        record(&threads[i], rp_rounds_leave(&rounds, i, threads[i].look), false);
    return found_ns / true_ns - 1;
}

/* Whether the mean error is within four standard errors of zero, and a hundredth for the ends. */
static bool is_unbiased(const struct pattern *pattern, bool backdates)
{
    double sum = 0, squares = 0;
    for (uint64_t seed = 1; seed <= RUNS; seed++) {
        double error = simulate(pattern, seed, backdates);
        sum += error;
        squares += error * error;
    }
    double mean = sum / RUNS, standard_error = sqrt((squares / RUNS - mean * mean) / (RUNS - 1));
    print_message("bias %+.2f%%, standard error %.2f%%\n", 100 * mean, 100 * standard_error);
    return fabs(mean) <= 4 * standard_error + 0.01;
}

static void no_pattern_of_waiting_is_biased(void **state)
{
    (void)state;
    static const struct pattern patterns[] = {
        {2 * RP_SECOND, 50 * RP_MS, .life_waits = 0},
        {200 * RP_MS, 2 * RP_MS, .life_waits = 0},
        {5 * RP_SECOND, RP_SECOND, .life_waits = 0},
        {30 * RP_MS, 30 * RP_MS, .life_waits = 0},
        {650 * RP_MS, 50 * RP_MS, .is_regular = true},
        {650 * RP_MS, 50 * RP_MS, .is_regular = true, .is_together = true},
        {900 * RP_MS, 400 * RP_MS, .is_regular = true, .is_together = true},
        {2 * RP_SECOND, 50 * RP_MS, .life_waits = 3},
        {400 * RP_MS, 100 * RP_MS, .life_waits = 1},
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        assert_true(is_unbiased(&patterns[i], true));
}

static void a_look_that_holds_until_the_next_is_found_biased(void **state)
{
    (void)state;
    struct pattern pattern = {900 * RP_MS, 400 * RP_MS, .is_regular = true, .is_together = true};
    assert_false(is_unbiased(&pattern, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_pattern_of_waiting_is_biased),
        cmocka_unit_test(a_look_that_holds_until_the_next_is_found_biased),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
