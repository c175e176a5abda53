#include "sampler/label_history.h"

#include <stdio.h>
#include <string.h>

#include "tests/unit/cmocka.h"

#define CHANGES 5000

static struct rp_label_history history;

/* The labels that held until the time 10 * number. Their lengths vary, so that some overhang. */
static size_t write_labels(char *snapshot, int number)
{
    return (size_t)snprintf(snapshot, RP_MAX_PAST_SNAPSHOT, "%0*d", number % 97, number);
}

static void a_time_has_its_own_labels_or_none(void **state)
{
    (void)state;
    char found[RP_MAX_PAST_SNAPSHOT], expected[RP_MAX_PAST_SNAPSHOT];
    size_t size = 0;
    for (int last = 1; last <= CHANGES; last++) {
        rp_label_history_commit(&history, write_labels(rp_label_history_reserve(&history), last),
                                10 * (int64_t)last);
        assert_false(rp_label_history_find(&history, 10 * (int64_t)last + 1, found, &size));
        for (int number = last; number > 0 && last % 100 == 0; number -= 7) {
            assert_true(rp_label_history_find(&history, 10 * (int64_t)number - 1, found, &size));
            if (size == 0 && last - number > 500)
                continue;
            assert_int_equal(size, write_labels(expected, number));
            assert_memory_equal(found, expected, size);
        }
    }
    assert_true(rp_label_history_find(&history, 1, found, &size) && size == 0);
}

static void a_time_before_the_history_began_has_none(void **state)
{
    (void)state;
    char found[RP_MAX_PAST_SNAPSHOT];
    size_t size = 1;
    memset(&history, 0, sizeof history);
    history.since_ns = 100;
    assert_false(rp_label_history_find(&history, 100, found, &size));
    assert_true(rp_label_history_find(&history, 99, found, &size) && size == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_time_has_its_own_labels_or_none),
        cmocka_unit_test(a_time_before_the_history_began_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
