#include "sampler/linux/own_queue.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/macros.h"
#include "tests/unit/cmocka.h"

static uint32_t sent, received;

static bool send(size_t size)
{
    struct rp_event *event = rp_queue_reserve(size);
    if (event) {
        event->kind = sent++;
        rp_queue_commit(event, size);
    }
    return event;
}

static void receive(void *context, uint32_t kind, const void *event, size_t size)
{
    (void)context;
    (void)event;
    (void)size;
    assert_int_equal(kind, received++);
}

static void it_grows_once_it_is_crowded_and_keeps_the_order(void **state)
{
    (void)state;
    /* A process that could still lock all of its memory would be left with the first queue. */
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0}), 0);
    assert_true(rp_own_queue_open());
    rp_own_queue_grow(1, RP_SECOND);
    assert_false(send(RP_MIB));
    assert_int_equal(rp_own_queue_take_drops(), 1);

    struct rp_event *unfinished = rp_queue_reserve(64);
    assert_non_null(unfinished);
    unfinished->kind = sent++;
    rp_own_queue_grow(1, RP_SECOND);
    assert_true(send(RP_MIB));
    rp_own_queue_cut();
    assert_false(rp_own_queue_visit(receive, NULL));
    rp_queue_commit(unfinished, 64);
    assert_true(rp_own_queue_visit(receive, NULL));
    assert_int_equal(received, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_grows_once_it_is_crowded_and_keeps_the_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
