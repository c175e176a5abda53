/* sampler/mach/os.c, with real threads. A lost wake-up shows as the test's timeout. */
#include "sampler/os.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/sys.h"
#include "tests/mach/on_linux/kernel.h"

#define FOREVER_NS (3600 * RP_SECOND)
#define MAX_PLAYERS 12

static _Atomic uint32_t turn;
static uint32_t players, turns;

static void await_turn(uint32_t wanted)
{
    for (uint32_t seen; (seen = turn) < wanted;)
        rp_os_wait(&turn, seen, FOREVER_NS);
}

static void pass_turn(void)
{
    turn++;
    rp_os_wake(&turn);
}

static void *play(void *first)
{
    for (uint32_t own = (uint32_t)(uintptr_t)first; own < turns; own += players) {
        await_turn(own);
        pass_turn();
    }
    return NULL;
}

static bool take_turns(uint32_t player_count, uint32_t turn_count)
{
    pthread_t threads[MAX_PLAYERS];
    turn = 0;
    players = player_count;
    turns = turn_count;
    for (uintptr_t i = 0; i < player_count; i++)
        pthread_create(&threads[i], NULL, play, (void *)i);
    for (uint32_t i = 0; i < player_count; i++)
        pthread_join(threads[i], NULL);
    return turn == turn_count;
}

static bool blocked_signals;

static bool wait_for_the_word(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    blocked_signals = sigismember(&mask, SIGTERM) && sigismember(&mask, SIGCHLD);
    pass_turn();
    await_turn(2);
    return true;
}

static void runs_a_thread_and_gives_back_every_right(void **state)
{
    (void)state;
    for (int round = 0; round < 3; round++) {
        turn = 0;
        assert_int_equal(rp_os_start_thread(wait_for_the_word), 0);
        await_turn(1);
        assert_true(blocked_signals);
        assert_false(rp_os_is_last_thread());
        pass_turn();
        rp_os_await_thread_end();
        while (!rp_os_is_last_thread())
            usleep(1000);
        assert_int_equal(kernel.rights, 0);
    }
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    assert_false(sigismember(&mask, SIGTERM));
}

static void loses_no_wake_up_also_with_more_sleepers_than_semaphores(void **state)
{
    (void)state;
    assert_true(take_turns(2, 1000));
    assert_true(take_turns(MAX_PLAYERS, 120));
}

static void sleeps_until_its_timeout(void **state)
{
    (void)state;
    _Atomic uint32_t word = 0;
    int returns = 0;
    /* Late signals of earlier tests end some waits early. Without a sleep there are millions. */
    for (int64_t end_ns = rp_monotonic_ns() + 100 * RP_MS; rp_monotonic_ns() < end_ns; returns++)
        rp_os_wait(&word, 0, 50 * RP_MS);
    assert_in_range(returns, 1, 2000);
}

static void a_child_starts_afresh_and_can_do_without_semaphores(void **state)
{
    (void)state;
    int *own = rp_os_map_per_process(sizeof *own), *shared = rp_sys_map_inherited(sizeof *shared);
    *own = *shared = 7;
    for (int refuses = 0; refuses < 2; refuses++) {
        int status = -1;
        pid_t child = fork();
        if (child == 0) {
            kernel.refuses_semaphores = refuses;
            _exit(*own != 0 || *shared != 7 || !take_turns(2, 50));
        }
        waitpid(child, &status, 0);
        assert_int_equal(status, 0);
    }
    assert_int_equal(*own, 7);
}

static void *ask_for_the_main_thread(void *answer)
{
    *(uint64_t *)answer = rp_os_main_thread_id();
    return NULL;
}

static bool other_threads_know_the_main_one(void)
{
    uint64_t answer = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, ask_for_the_main_thread, &answer);
    pthread_join(thread, NULL);
    return answer == (uint64_t)getpid();
}

static void knows_the_main_thread_also_in_a_child(void **state)
{
    (void)state;
    assert_true(other_threads_know_the_main_one());
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(!other_threads_know_the_main_one());
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(knows_the_main_thread_also_in_a_child),
        cmocka_unit_test(runs_a_thread_and_gives_back_every_right),
        cmocka_unit_test(loses_no_wake_up_also_with_more_sleepers_than_semaphores),
        cmocka_unit_test(sleeps_until_its_timeout),
        cmocka_unit_test(a_child_starts_afresh_and_can_do_without_semaphores),
    };
    rp_os_prepare_library();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
