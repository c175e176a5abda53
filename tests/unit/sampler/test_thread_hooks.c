#include "sampler/linux/thread_hooks.h"

#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sampler/linux/timer.h"

static int lend_new_timer(void)
{
    int timer = rp_timer_create(gettid(), RP_BOUNDS_UNKNOWN, RP_SIGNAL);
    assert_true(timer >= 0);
    rp_thread_hooks_lend_timer(gettid(), timer);
    return timer;
}

static void a_thread_can_delete_the_timer_that_was_made_for_it(void **state)
{
    (void)state;
    int timer = lend_new_timer();
    rp_thread_hooks_mute(UINT64_MAX);
    assert_int_equal(rp_timer_health(timer), RP_TIMER_DELETED);
}

/* A child numbers its timers afresh, and in a new pid namespace its threads too. */
static void a_child_deletes_no_timer_by_its_parents_numbers(void **state)
{
    (void)state;
    int timer = lend_new_timer();
    rp_thread_hooks_forget_parent();
    rp_thread_hooks_mute(UINT64_MAX);
    assert_int_not_equal(rp_timer_health(timer), RP_TIMER_DELETED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_can_delete_the_timer_that_was_made_for_it),
        cmocka_unit_test(a_child_deletes_no_timer_by_its_parents_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
