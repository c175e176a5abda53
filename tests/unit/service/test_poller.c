#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/random.h"
#include "service/remote/poller.h"

static void periods_spread_over_the_last_fifth_of_the_interval(void **state)
{
    (void)state;
    int64_t least_ns = INT64_MAX, most_ns = 0;
    uint64_t random = 1;
    for (int i = 0; i < 1000; i++) {
        int64_t period_ns = rp_poller_period_ns(60 * RP_SECOND, rp_random_next(&random));
        least_ns = RP_MIN(least_ns, period_ns);
        most_ns = RP_MAX(most_ns, period_ns);
    }
    assert_in_range(least_ns, 48 * RP_SECOND, 49 * RP_SECOND);
    assert_in_range(most_ns, 59 * RP_SECOND, 60 * RP_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(periods_spread_over_the_last_fifth_of_the_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
