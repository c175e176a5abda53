#include "sampler/budget.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"

#define STEP_NS (200 * RP_MS)
#define PERIOD_NS (10 * RP_MS)

/* Runs for `seconds`, and returns the sampler's share of a core in hundredths of a percent. */
static int64_t run(struct rp_budget *budget, int64_t tick_cost_ns, int busy_cores, int seconds)
{
    int64_t spent_ns = 0, last_tick_ns = 0;
    for (int64_t now_ns = STEP_NS; now_ns <= seconds * RP_SECOND; now_ns += STEP_NS) {
        int64_t interval_ns = (int64_t)(PERIOD_NS * budget->stretch), own_ns = 0;
        for (; last_tick_ns + interval_ns <= now_ns; own_ns += tick_cost_ns)
            last_tick_ns = last_tick_ns + interval_ns < now_ns - STEP_NS
                               ? now_ns - STEP_NS
                               : last_tick_ns + interval_ns;
        rp_budget_charge(budget,
                         (struct rp_spending){STEP_NS, busy_cores * STEP_NS, own_ns, own_ns > 0});
        spent_ns += own_ns;
    }
    return spent_ns / (seconds * 100 * RP_US);
}

static void cheap_ticks_are_never_stretched(void **state)
{
    (void)state;
    struct rp_budget budget = rp_budget_start();
    assert_int_equal(run(&budget, 190 * RP_US, 0, 60), 190);
    assert_true(budget.stretch == 1);
}

static void dear_ticks_are_held_to_the_budget(void **state)
{
    (void)state;
    for (int64_t cost_ns = 500 * RP_US; cost_ns < 100 * RP_MS; cost_ns *= 3) {
        struct rp_budget budget = rp_budget_start();
        run(&budget, cost_ns, 0, 60);
        assert_in_range(run(&budget, cost_ns, 0, 600), 100, 205);
        assert_in_range(run(&budget, cost_ns, 4, 600), 200, 405);
    }
}

static void the_full_rate_returns_soon_after_a_burst(void **state)
{
    (void)state;
    struct rp_budget budget = rp_budget_start();
    rp_budget_charge(&budget, (struct rp_spending){STEP_NS, 0, 300 * RP_MS, true});
    assert_true(budget.stretch > 1);
    run(&budget, 30 * RP_US, 0, 2);
    assert_true(budget.stretch == 1);
}

static void a_cost_that_is_not_the_ticks_does_not_end_them(void **state)
{
    (void)state;
    struct rp_budget budget = rp_budget_start();
    for (int64_t now_ns = STEP_NS, last_tick_ns = 0; now_ns < 60 * RP_SECOND; now_ns += STEP_NS) {
        bool ticks = now_ns - last_tick_ns >= (int64_t)(PERIOD_NS * budget.stretch);
        last_tick_ns = ticks ? now_ns : last_tick_ns;
        rp_budget_charge(&budget, (struct rp_spending){STEP_NS, 0, STEP_NS / 10, ticks});
        assert_true(PERIOD_NS * budget.stretch < 2 * STEP_NS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cheap_ticks_are_never_stretched),
        cmocka_unit_test(dear_ticks_are_held_to_the_budget),
        cmocka_unit_test(the_full_rate_returns_soon_after_a_burst),
        cmocka_unit_test(a_cost_that_is_not_the_ticks_does_not_end_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
