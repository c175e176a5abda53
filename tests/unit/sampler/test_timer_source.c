#include "sampler/linux/timer_source.h"

#include <pthread.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "sampler/linux/life_event.h"
#include "sampler/linux/observer_state.h"
#include "sampler/linux/timer.h"

static void *commit_once_closed(void *event)
{
    while (rp_queue_current()->counters->head & (RP_QUEUE_OPEN | RP_QUEUE_USED))
        usleep(100);
    rp_queue_commit(event, sizeof(struct rp_life_event));
    return NULL;
}

static void a_thread_that_is_being_born_as_sampling_stops_keeps_no_timer(void **state)
{
    (void)state;
    static struct rp_observer observer;
    assert_true(rp_timer_source_open());
    struct rp_life_event *birth = rp_life_event_begin(RP_EVENT_BIRTH, 0);
    int timer = birth->timer = rp_timer_create(gettid(), RP_BOUNDS_UNKNOWN, RP_SIGNAL);
    assert_true(timer >= 0);

    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, commit_once_closed, birth), 0);
    rp_timer_source_close(&observer);
    pthread_join(thread, NULL);
    assert_int_equal(rp_timer_health(timer), RP_TIMER_DELETED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_is_being_born_as_sampling_stops_keeps_no_timer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
