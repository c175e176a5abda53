#include "exporter/accounting.h"

#include <stdlib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/random.h"

#define PERIOD_NS (10 * RP_MS)
#define ANY UINT32_MAX
enum { WORK = 1, OTHER_WORK, WAIT, OTHER_WAIT };

static struct rp_window window;
static rp_slices slices;

static int begin(void **state)
{
    (void)state;
    rp_window_free(&window);
    free(slices.items);
    slices = (rp_slices){0};
    window.begin.period_ns = PERIOD_NS;
    window.duration_ns = RP_SECOND;
    return 0;
}

static uint32_t add_thread(int64_t start_ms, int64_t end_ms, int64_t cpu_ms, uint64_t routine)
{
    assert_true(rp_array_push(
        &window.threads, (struct rp_window_thread){1, routine, "", start_ms * RP_MS, end_ms * RP_MS,
                                                   cpu_ms * RP_MS, .queued_ns = 0}));
    return (uint32_t)window.threads.count;
}

static void add_sample(uint32_t thread, int64_t time_ms, uint32_t stack, int64_t weight_ms)
{
    assert_true(
        rp_array_push(&window.running, (struct rp_running_record){thread, time_ms * RP_MS, stack,
                                                                  weight_ms * RP_MS, 0, 0}));
}

static void add_state(uint32_t thread, int64_t time_ms, enum rp_thread_state state, uint32_t stack)
{
    assert_true(rp_array_push(&window.states,
                              (struct rp_state_record){thread, time_ms * RP_MS, state, stack, 0, 0,
                                                       .wait = RP_WAIT_UNKNOWN}));
}

static struct rp_slice sum(uint32_t thread, uint32_t stack, uint32_t marker)
{
    struct rp_slice total = {0};
    if (slices.count == 0)
        assert_int_equal(rp_account(&window, &slices), 0);
    for (const struct rp_slice *one = slices.items; one < slices.items + slices.count; one++) {
        assert_true(one->wall_ns >= 0 && one->cpu_ns >= 0 && (one->stack || one->marker));
        if ((thread != ANY && one->thread != thread) || (stack != ANY && one->stack != stack) ||
            (stack == 0 && one->marker != marker))
            continue;
        total.wall_ns += one->wall_ns;
        total.cpu_ns += one->cpu_ns;
        total.estimated |= one->estimated;
    }
    return total;
}

#define assert_times(slice, wall_ms, cpu_ms)                                                       \
    do {                                                                                           \
        assert_in_range((slice).wall_ns + 100, (wall_ms)*RP_MS, (wall_ms)*RP_MS + 200);            \
        assert_in_range((slice).cpu_ns + 100, (cpu_ms)*RP_MS, (cpu_ms)*RP_MS + 200);               \
    } while (0)

static void cpu_time_follows_the_weights_and_waits_share_the_rest(void **state)
{
    (void)state;
    uint32_t thread = add_thread(0, 1000, 200, 0);
    add_sample(thread, 10, WORK, 150);
    add_sample(thread, 20, OTHER_WORK, 50);
    add_state(thread, 0, RP_THREAD_RUNNING, 0);
    add_state(thread, 100, RP_THREAD_BLOCKED, WAIT);
    add_state(thread, 325, RP_THREAD_BLOCKED, OTHER_WAIT);
    assert_times(sum(thread, WORK, 0), 150, 150);
    assert_times(sum(thread, OTHER_WORK, 0), 50, 50);
    assert_times(sum(thread, WAIT, 0), 200, 0);
    assert_times(sum(thread, OTHER_WAIT, 0), 600, 0);
}

static void waiting_for_a_cpu_is_wall_time_of_the_running_stack(void **state)
{
    (void)state;
    uint32_t thread = add_thread(0, 1000, 100, 0);
    add_sample(thread, 10, WORK, 100);
    add_state(thread, 0, RP_THREAD_RUNNING, 0);
    add_state(thread, 800, RP_THREAD_BLOCKED, WAIT);
    assert_times(sum(thread, WORK, 0), 800, 100);
    assert_times(sum(thread, WAIT, 0), 200, 0);
}

static void waiting_for_a_cpu_after_a_wake_up_is_wall_time_of_the_wait(void **state)
{
    (void)state;
    uint32_t thread = add_thread(0, 1000, 100, 0);
    add_sample(thread, 10, WORK, 100);
    add_state(thread, 0, RP_THREAD_RUNNING, 0);
    add_state(thread, 100, RP_THREAD_WOKEN, 0);
    add_state(thread, 900, RP_THREAD_BLOCKED, WAIT);
    assert_times(sum(thread, WORK, 0), 100, 100);
    assert_times(sum(thread, WAIT, 0), 900, 0);
}

static void one_sample_is_not_stretched_over_a_second(void **state)
{
    (void)state;
    uint32_t thread = add_thread(0, 1000, 1000, 0);
    add_sample(thread, 10, WORK, 10);
    assert_times(sum(thread, WORK, 0), 70, 70);
    assert_times(sum(thread, 0, RP_MARKER_RUNNING_NOT_SAMPLED), 930, 930);
}

static void unsampled_threads_borrow_only_from_brief_siblings(void **state)
{
    (void)state;
    add_sample(add_thread(0, 1000, 900, 7), 5, WAIT, 900);
    add_sample(add_thread(0, 2, 2, 7), 1, WORK, 30);
    add_sample(add_thread(0, 2, 2, 7), 1, OTHER_WORK, 10);
    for (int i = 0; i < 16; i++)
        add_thread(10, 12, 2, 7);
    uint32_t stranger = add_thread(10, 12, 2, 8);
    assert_times(sum(ANY, WORK, 0), 2 + 24, 2 + 24);
    assert_times(sum(ANY, OTHER_WORK, 0), 2 + 8, 2 + 8);
    assert_true(sum(4, ANY, 0).estimated);
    assert_false(sum(2, ANY, 0).estimated);
    assert_times(sum(stranger, 0, RP_MARKER_RUNNING_NOT_SAMPLED), 2, 2);
}

static void long_lived_threads_borrow_only_from_those_that_wait_beside_them(void **state)
{
    (void)state;
    for (uint32_t thread = 1; thread <= 3; thread++)
        add_state(add_thread(0, 1000, 5, 7), 0, RP_THREAD_BLOCKED, thread < 3 ? WAIT : OTHER_WAIT);
    add_sample(1, 1, WORK, 10);
    assert_times(sum(2, WORK, 0), 5, 5);
    assert_times(sum(3, 0, RP_MARKER_RUNNING_NOT_SAMPLED), 5, 5);
}

/* Judged alone, the one thread that a tick found running would seem never to have waited. */
static void short_threads_pool_their_ticks(void **state)
{
    (void)state;
    for (int i = 0; i < 10; i++) {
        uint32_t thread = add_thread(0, 5, 1, 7);
        if (i >= 5)
            continue;
        add_state(thread, 2, i == 0 ? RP_THREAD_RUNNING : RP_THREAD_BLOCKED, i == 0 ? 0 : WAIT);
        add_state(thread, 12, RP_THREAD_GONE, 0);
    }
    add_sample(1, 1, WORK, 10);
    assert_times(sum(ANY, WORK, 0), 10, 10);
    assert_times(sum(ANY, WAIT, 0), 40, 0);
}

static void time_that_nobody_saw_is_unobserved(void **state)
{
    (void)state;
    uint32_t thread = add_thread(0, 1000, 100, 0);
    add_sample(thread, 10, WORK, 100);
    add_state(thread, 0, RP_THREAD_RUNNING, 0);
    add_state(thread, 100, RP_THREAD_UNOBSERVED, 0);
    window.process_cpu_ns = 135 * RP_MS;
    window.profiler_cpu_ns = 5 * RP_MS;
    assert_times(sum(thread, WORK, 0), 100, 100);
    assert_times(sum(thread, 0, RP_MARKER_UNOBSERVED), 900, 0);
    assert_times(sum(0, 0, RP_MARKER_UNOBSERVED), 0, 30);
}

static void unobserved_time_lies_where_the_sampler_was_away(void **state)
{
    (void)state;
    uint32_t thread = add_thread(0, 1000, 0, 0);
    add_state(thread, 0, RP_THREAD_UNOBSERVED, 0);
    add_state(thread, 300, RP_THREAD_BLOCKED, WAIT);
    add_state(thread, 400, RP_THREAD_UNOBSERVED, 0);
    add_state(thread, 800, RP_THREAD_BLOCKED, OTHER_WAIT);
    assert_times(sum(thread, 0, RP_MARKER_UNOBSERVED), 700, 0);

    const int64_t ends_ms[] = {300, 400, 800, 1000};
    assert_int_equal(slices.count, RP_COUNT(ends_ms));
    for (size_t i = 0; i < RP_COUNT(ends_ms); i++) {
        int64_t length_ms = ends_ms[i] - (i > 0 ? ends_ms[i - 1] : 0);
        assert_int_equal(slices.items[i].end_ns, ends_ms[i] * RP_MS);
        assert_int_equal(slices.items[i].span_ns, length_ms * RP_MS);
        assert_times(slices.items[i], length_ms, 0);
    }
}

static void every_nanosecond_is_conserved_whatever_was_observed(void **state)
{
    uint64_t seed = 1;
#define BELOW(limit) ((int64_t)(rp_random_next(&seed) % (uint64_t)(limit)))
    for (int round = 0; round < 500; round++) {
        begin(state);
        for (int64_t left = BELOW(12); left >= 0; left--) {
            int64_t start_ms = BELOW(900), life_ms = BELOW(BELOW(2) ? 20 : 1001 - start_ms);
            uint32_t thread =
                add_thread(start_ms, start_ms + life_ms, BELOW(life_ms + 1), BELOW(3));
            for (int64_t i = BELOW(4); i > 0; i--)
                add_sample(thread, BELOW(1000), 1 + BELOW(2), 1 + BELOW(90));
            for (int64_t time_ms = BELOW(2000); time_ms < 1000; time_ms += BELOW(400))
                add_state(thread, time_ms, BELOW(5), WAIT + BELOW(2));
        }
        for (uint32_t id = 1; id <= window.threads.count; id++) {
            const struct rp_window_thread *thread = &window.threads.items[id - 1];
            assert_int_equal(sum(id, ANY, 0).wall_ns, thread->end_ns - thread->start_ns);
            assert_int_equal(sum(id, ANY, 0).cpu_ns, thread->cpu_ns);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(cpu_time_follows_the_weights_and_waits_share_the_rest, begin),
        cmocka_unit_test_setup(waiting_for_a_cpu_is_wall_time_of_the_running_stack, begin),
        cmocka_unit_test_setup(waiting_for_a_cpu_after_a_wake_up_is_wall_time_of_the_wait, begin),
        cmocka_unit_test_setup(one_sample_is_not_stretched_over_a_second, begin),
        cmocka_unit_test_setup(unsampled_threads_borrow_only_from_brief_siblings, begin),
        cmocka_unit_test_setup(long_lived_threads_borrow_only_from_those_that_wait_beside_them,
                               begin),
        cmocka_unit_test_setup(short_threads_pool_their_ticks, begin),
        cmocka_unit_test_setup(time_that_nobody_saw_is_unobserved, begin),
        cmocka_unit_test_setup(unobserved_time_lies_where_the_sampler_was_away, begin),
        cmocka_unit_test(every_nanosecond_is_conserved_whatever_was_observed),
    };
    return cmocka_run_group_tests(tests, NULL, begin);
}
