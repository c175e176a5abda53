/* Where a system call leaves no marks in the registers: on arm64, and on x86-64 with FRED. */
#include "sampler/linux/interruption.h"

#include <linux/futex.h>
#include <stdio.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static const uint32_t code[] = {RP_CALL_INSTRUCTION, 0};

static ucontext_t context_at(const uint32_t *instruction, long call, long first, long second)
{
    ucontext_t context = {0};
#ifdef __aarch64__
    context.uc_mcontext =
        (mcontext_t){.pc = (uint64_t)instruction,
                     .regs = {(uint64_t)first, (uint64_t)second, [8] = (uint64_t)call}};
#else
    context.uc_mcontext = (mcontext_t){.gregs = {[REG_RIP] = (greg_t)instruction,
                                                 [REG_RAX] = call,
                                                 [REG_RDI] = first,
                                                 [REG_RSI] = second}};
#endif
    return context;
}

static bool is_interrupted(const uint32_t *instruction, long call, long first, long second)
{
    ucontext_t context = context_at(instruction, call, first, second);
    return rp_is_interrupted_by_host(&context, RP_SIGNAL, false);
}

static void ignore(int signal)
{
    (void)signal;
}

/* Blocked, as it is while our handler runs. */
static void leave_signal_pending(int flags)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore, .sa_flags = flags}, NULL);
    raise(SIGALRM);
}

static void a_wait_fails_only_for_a_signal_that_asks_for_that(void **state)
{
    (void)state;
    assert_false(is_interrupted(code, SYS_futex, 0, FUTEX_WAIT_PRIVATE));
    leave_signal_pending(SA_RESTART);
    assert_false(is_interrupted(code, SYS_futex, 0, FUTEX_WAIT_PRIVATE));
    leave_signal_pending(0);
    assert_true(is_interrupted(code, SYS_futex, 0, FUTEX_WAIT_PRIVATE));
}

static void only_calls_that_are_made_to_wait_fail(void **state)
{
    (void)state;
    int blocking[2] = {0}, prompt[2] = {0};
    FILE *file = tmpfile();
    assert_true(file && pipe(blocking) == 0 && pipe2(prompt, O_NONBLOCK) == 0);
    leave_signal_pending(0);
    assert_true(is_interrupted(code, SYS_read, blocking[0], 0));
    assert_false(is_interrupted(code + 1, SYS_read, blocking[0], 0));
    assert_false(is_interrupted(NULL, SYS_read, blocking[0], 0));
    assert_false(is_interrupted(code, SYS_read, prompt[0], 0));
    assert_false(is_interrupted(code, SYS_read, fileno(file), 0));
    assert_false(is_interrupted(code, SYS_close, blocking[0], 0));
    assert_false(is_interrupted(code, SYS_futex, 0, FUTEX_WAKE));
    assert_true(is_interrupted(code, SYS_flock, fileno(file), LOCK_EX));
    assert_false(is_interrupted(code, SYS_flock, fileno(file), LOCK_EX | LOCK_NB));
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_fails_only_for_a_signal_that_asks_for_that),
        cmocka_unit_test(only_calls_that_are_made_to_wait_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
