/* Where wall time and CPU time land, and that they add up. */
#include "sampler/command_queue.h"
#include "sampler/labels.h"
#include "tests/mach/double/session.h"

/* User and system time are each cut to microseconds. */
#define ROUNDING_NS (2 * RP_US)

static void records_wall_time_alone_by_default(void **state)
{
    (void)state;
    struct thread *busy = world_spawn("busy", BUSY), *idle = world_spawn("idle", IDLE);
    session.plan.records_cpu_time = false;
    session_profile(2 * RP_SECOND);
    assert_int_equal(session.export.profile.types.count, 1);
    assert_int_equal(wall_of(busy, .stack = WORKING_TEXT), session.duration_ns);
    assert_int_equal(wall_of(idle, .stack = SLEEPING_TEXT), session.duration_ns);
    assert_int_equal(wall_of(NULL), 2 * session.duration_ns);
}

static void cpu_time_adds_up_to_each_counter_across_windows(void **state)
{
    (void)state;
    world_spawn("busy", BUSY);
    world_spawn("bursts", BURSTS);
    world_spawn("odd", SCRIPT({RUNS, 1234567, WORKING}, {WAITS, 45678901, SLEEPING}));
    world_spawn("idle", IDLE);
    for (size_t i = 0; i < world.thread_count; i++)
        world.threads[i].cpu_ns = world.threads[i].counter_ns = 77 * RP_SECOND;
    session.plan.window_ns = RP_SECOND;
    session_profile(5505 * RP_MS);
    assert_int_equal(session.window_count, 6);
    for (struct thread *one = world.threads; one < world.threads + world.thread_count; one++) {
        assert_near(cpu_of(one), one->counter_ns - 77 * RP_SECOND, ROUNDING_NS);
        assert_near(one->counter_ns, one->cpu_ns, 50 * RP_US);
        assert_int_equal(wall_of(one), session.duration_ns);
    }
    struct rp_export_totals totals = rp_export_totals(&session.export.profile);
    assert_near(totals.profiler_cpu_ns, world.sampler_cpu_ns, 20 * RP_US);
    assert_near(cpu_of(NULL) + totals.profiler_cpu_ns, totals.process_cpu_ns, 50 * RP_US);
    assert_near(cpu_of(NULL), world_host_cpu_ns() - 4 * 77 * RP_SECOND, 50 * RP_US);
}

static void bursts_keep_their_cpu_time(void **state)
{
    (void)state;
    struct thread *thread = world_spawn("bursts", BURSTS);
    session_profile(30 * RP_SECOND);
    int64_t on_burst_ns = cpu_of(thread, .stack = WORKING_TEXT);
    print_message("%.1f%% of the CPU time is on the burst\n",
                  100.0 * (double)on_burst_ns / (double)thread->cpu_ns);
    assert_in_range(on_burst_ns, thread->cpu_ns * 9 / 10, thread->cpu_ns);
    assert_near(wall_of(thread, .stack = SLEEPING_TEXT), 24 * RP_SECOND, 600 * RP_MS);
}

static void splits_a_burst_between_its_steps(void **state)
{
    (void)state;
    const uint64_t *other = STACK_OF(FUNCTION(APP, 4) + AFTER_CALL, FUNCTION(DYLD, 0));
    struct thread *thread =
        world_spawn("steps", SCRIPT({RUNS, 500 * RP_US, other}, {RUNS, 1500 * RP_US, WORKING},
                                    {WAITS, 8 * RP_MS, SLEEPING}));
    session_profile(59 * RP_SECOND);
    assert_near(cpu_of(thread, .stack = "app.4 dyld.0"), thread->cpu_ns / 4, thread->cpu_ns / 25);
}

static void a_woken_thread_is_not_yet_computing(void **state)
{
    (void)state;
    struct thread *woken =
        world_spawn("woken", SCRIPT({RUNS, 2 * RP_MS, WORKING}, {WAITS, 4 * RP_MS, SLEEPING},
                                    {QUEUES, 4 * RP_MS, SLEEPING}));
    struct thread *pushed =
        world_spawn("pushed", SCRIPT({RUNS, 10 * RP_MS, WORKING}, {QUEUES, 30 * RP_MS, WORKING}));
    session_profile(10 * RP_SECOND);
    assert_in_range(cpu_of(woken, .stack = WORKING_TEXT), woken->cpu_ns * 98 / 100, woken->cpu_ns);
    assert_near(wall_of(woken, .stack = SLEEPING_TEXT), 8 * RP_SECOND, 400 * RP_MS);
    assert_int_equal(wall_of(pushed, .stack = WORKING_TEXT), session.duration_ns);
    assert_near(cpu_of(pushed, .stack = WORKING_TEXT), pushed->counter_ns, ROUNDING_NS);
}

static void a_new_thread_is_not_yet_computing(void **state)
{
    (void)state;
    const uint64_t *entry = STACK_OF(FUNCTION(SYSTEM, 9) + AT_ENTRY);
    world_spawn("idle", IDLE);
    struct thread *thread =
        world_spawn("new", SCRIPT({QUEUES, 30 * RP_MS, entry}, {RUNS, 30 * RP_MS, WORKING},
                                  {WAITS, FOREVER, SLEEPING}));
    thread->born_ns = 100 * RP_MS;
    session_profile(RP_SECOND);
    assert_near(cpu_of(thread, .stack = WORKING_TEXT), thread->cpu_ns, ROUNDING_NS);
}

static void suspends_only_threads_that_moved(void **state)
{
    (void)state;
    struct thread *idle = world_spawn("idle", IDLE), *busy = world_spawn("busy", BUSY);
    struct thread *rare =
        world_spawn("rare", SCRIPT({WAITS, 900 * RP_MS, SLEEPING}, {RUNS, 20 * RP_US, WORKING}));
    session_profile(3 * RP_SECOND);
    assert_int_equal(idle->suspensions, 1);
    assert_int_equal(rare->suspensions, 4);
    assert_in_range(busy->suspensions, 290, 316);
}

static void a_stalled_sampler_claims_nothing(void **state)
{
    (void)state;
    struct thread *bursts = world_spawn("bursts", BURSTS), *idle = world_spawn("idle", IDLE);
    session_start();
    session_run(RP_SECOND);
    world.now_ns += 5 * RP_SECOND;
    session_run(RP_SECOND);
    session_finish();
    assert_int_equal(wall_of(idle, .stack = SLEEPING_TEXT), session.duration_ns);
    assert_near(wall_of(bursts, .stack = "[unobserved]"), 5 * RP_SECOND, 2 * PERIOD_NS);
    assert_near(cpu_of(bursts), bursts->counter_ns, ROUNDING_NS);
}

static bool any_key(const char *key)
{
    return key != NULL;
}

static void names_the_main_thread_and_no_other(void **state)
{
    (void)state;
    struct thread *first = world_spawn("", IDLE), *second = world_spawn("", IDLE);
    session_profile(RP_SECOND);
    const char *name = "com.apple.main-thread";
    assert_int_equal(wall_of(first, .key = RP_LABEL_THREAD_NAME, .value = name),
                     session.duration_ns);
    assert_int_equal(wall_of(second, .key = RP_LABEL_THREAD_NAME, .value = name), 0);
}

static void carries_names_views_and_labels(void **state)
{
    (void)state;
    const char *long_name = "com.apple.uikit.eventfetch-thread";
    struct thread *thread = world_spawn("", BURSTS), *idle = world_spawn("idle", IDLE);
    session_start();
    session_run(2 * RP_SECOND);
    thread->name = long_name;
    assert_int_equal(rp_labels_set("job", "resize", any_key), 0);
    assert_true(rp_command_queue_post(
        &(struct rp_sampler_command){.kind = RP_SAMPLER_COMMAND_VIEW, .view = {"v1", "Cart"}}));
    session_run(6 * RP_SECOND);
    assert_int_equal(rp_labels_set("job", "", any_key), 0);
    session_finish();
    assert_int_equal(wall_of(thread, .key = RP_LABEL_THREAD_NAME, .value = long_name),
                     session.duration_ns);
    assert_near(wall_of(idle, .key = RP_LABEL_VIEW_NAME, .value = "Cart"), 6 * RP_SECOND,
                2 * PERIOD_NS);
    assert_near(wall_of(thread, .key = "job", .value = "resize"), 6 * RP_SECOND, 100 * RP_MS);
    assert_int_equal(cpu_of(thread, .key = "job", .value = "resize"),
                     cpu_of(thread, .key = RP_LABEL_VIEW_ID, .value = "v1"));
    assert_near(cpu_of(thread, .key = "job", .value = "resize"), 1200 * RP_MS, 150 * RP_MS);
    assert_int_equal(wall_of(idle, .key = "job", .value = "resize"), 0);
}

static void post_purpose(enum rp_purpose purpose)
{
    struct rp_sampler_command command = {.kind = RP_SAMPLER_COMMAND_PLAN, .plan = session.plan};
    command.plan.purpose = purpose;
    command.plan.idle_reason = "the app is in the background";
    assert_true(rp_command_queue_post(&command));
    session_run(0);
}

static void holds_nothing_while_switched_off(void **state)
{
    (void)state;
    struct thread *thread = world_spawn("bursts", BURSTS);
    session_start();
    session_run(1005 * RP_MS);
    post_purpose(RP_PURPOSE_NONE);
    size_t calls = world.calls;
    assert_int_equal(world.rights, 0);
    session_run(10 * RP_SECOND);
    assert_int_equal(world.calls, calls);
    post_purpose(RP_PURPOSE_CONTINUOUS);
    session_run(RP_SECOND);
    session_finish();
    assert_int_equal(session.window_count, 2);
    assert_int_equal(wall_of(NULL), wall_of(thread));
    assert_near(cpu_of(NULL), 402 * RP_MS, 2 * RP_MS);
    assert_near(rp_export_totals(&session.export.profile).profiler_cpu_ns, world.sampler_cpu_ns,
                30 * RP_US);
}

static void slows_down_beside_too_many_threads(void **state)
{
    (void)state;
    const struct step *idle = IDLE;
    while (world.thread_count < 16384 + 3)
        world_spawn("idle", idle);
    session_profile(3 * RP_SECOND);
    struct rp_export_totals totals = rp_export_totals(&session.export.profile);
    assert_int_equal(totals.losses[RP_LOSS_THREAD_LIMIT], 3);
    assert_true(totals.losses[RP_LOSS_TICKS_SKIPPED] > 0);
    assert_int_equal(wall_of(NULL), 16384 * session.duration_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(records_wall_time_alone_by_default),
        session_test(cpu_time_adds_up_to_each_counter_across_windows),
        session_test(bursts_keep_their_cpu_time),
        session_test(splits_a_burst_between_its_steps),
        session_test(a_woken_thread_is_not_yet_computing),
        session_test(a_new_thread_is_not_yet_computing),
        session_test(suspends_only_threads_that_moved),
        session_test(a_stalled_sampler_claims_nothing),
        session_test(names_the_main_thread_and_no_other),
        session_test(carries_names_views_and_labels),
        session_test(holds_nothing_while_switched_off),
        session_test(slows_down_beside_too_many_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
