#include "sampler/linux/queue_reader.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/sys.h"

#define HALF_SIZE (4 << 20)
#define PRODUCERS 4
#define EVENTS 100000

struct numbered {
    struct rp_event event;
    uint32_t number, length;
    uint8_t bytes[];
};

static uint32_t received, last_number[PRODUCERS];
static _Atomic int finished;
static struct rp_queue_counters counters;
static struct rp_queue_reader reader;

static struct numbered *reserve(uint32_t producer, uint32_t number)
{
    struct numbered *one = rp_queue_reserve(sizeof *one + 300);
    if (one) {
        one->event.kind = producer;
        one->number = number;
        one->length = number % 300;
        memset(one->bytes, (uint8_t)number, one->length);
    }
    return one;
}

static void *produce(void *producer)
{
    for (uint32_t number = 1; number <= EVENTS; number++) {
        struct numbered *one = reserve((uint32_t)(uintptr_t)producer, number);
        if (one)
            rp_queue_commit(&one->event, sizeof *one + one->length);
    }
    finished++;
    return NULL;
}

static void check(void *unused, uint32_t kind, const void *event, size_t size)
{
    (void)unused;
    const struct numbered *one = event;
    assert_true(size >= sizeof *one + one->length);
    assert_true(one->number > last_number[kind]);
    last_number[kind] = one->number;
    for (uint32_t i = 0; i < one->length; i++)
        assert_int_equal(one->bytes[i], (uint8_t)one->number);
    received++;
}

static bool drain(void)
{
    rp_queue_cut(&reader);
    return rp_queue_visit(&reader, check, NULL);
}

static int open_queue(void **state)
{
    (void)state;
    received = 0;
    memset(last_number, 0, sizeof last_number);
    if (!rp_queue_current()) {
        reader.queue = (struct rp_queue){&counters, rp_sys_map(2 * (size_t)HALF_SIZE), HALF_SIZE};
        assert_true(reader.queue.bytes && rp_queue_add(reader.queue));
    }
    rp_queue_open(&reader);
    return 0;
}

static void every_event_arrives_whole_and_in_order_or_is_counted(void **state)
{
    (void)state;
    pthread_t threads[PRODUCERS];
    for (uintptr_t i = 0; i < PRODUCERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, produce, (void *)i), 0);
    for (; finished < PRODUCERS; sched_yield()) {
        drain();
        rp_queue_trim(&reader);
    }
    for (int i = 0; i < PRODUCERS; i++)
        pthread_join(threads[i], NULL);
    assert_true(drain() && drain());
    assert_true(received > 0);
    assert_int_equal(received + rp_queue_take_drops(&reader), PRODUCERS * EVENTS);
}

static void an_unfinished_event_holds_back_its_half_but_no_producer(void **state)
{
    (void)state;
    struct numbered *slow = reserve(0, 1);
    assert_false(drain());
    struct numbered *quick = reserve(0, 2);
    rp_queue_commit(&quick->event, sizeof *quick + 2);
    assert_false(drain());
    rp_queue_commit(&slow->event, sizeof *slow + 1);
    assert_true(drain() && drain());
    assert_int_equal(received, 2);
}

static void a_closed_queue_takes_nothing(void **state)
{
    (void)state;
    rp_queue_close(&reader);
    assert_null(reserve(0, 1));
    assert_int_equal(rp_queue_take_drops(&reader), 0);
}

static void an_event_of_an_impossible_size_ends_its_half(void **state)
{
    (void)state;
    const uint32_t sizes[] = {0, 12, HALF_SIZE, UINT32_MAX - 7};
    for (uint32_t i = 0; i < 4; i++) {
        struct numbered *good = reserve(0, 2 * i + 1), *bad = reserve(0, 2 * i + 2);
        rp_queue_commit(&good->event, good->event.size);
        rp_queue_commit(&bad->event, bad->event.size);
        bad->event.size = sizes[i];
        reader.was_damaged = false;
        assert_true(drain() && reader.was_damaged);
        assert_int_equal(received, i + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_event_arrives_whole_and_in_order_or_is_counted, open_queue),
        cmocka_unit_test_setup(an_unfinished_event_holds_back_its_half_but_no_producer, open_queue),
        cmocka_unit_test_setup(a_closed_queue_takes_nothing, open_queue),
        cmocka_unit_test_setup(an_event_of_an_impossible_size_ends_its_half, open_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
