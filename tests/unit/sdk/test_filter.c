#include "sdk/stub/filter.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/macros.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, yes, no) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, yes, no)
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ALLOW RETURN(SECCOMP_RET_ALLOW)
#define KILL RETURN(SECCOMP_RET_KILL_PROCESS)
#define IS_PLAIN(...)                                                                              \
    rp_filter_is_plain((struct sock_filter[]){__VA_ARGS__},                                        \
                       sizeof((struct sock_filter[]){__VA_ARGS__}) / sizeof(struct sock_filter))

static bool is_plain_with(uint32_t call, uint32_t verdict)
{
    return IS_PLAIN(LOAD(nr), IF(BPF_JEQ, call, 0, 1), RETURN(verdict), ALLOW);
}

static void only_the_stubs_own_calls_matter(void **state)
{
    (void)state;
    assert_true(is_plain_with(SYS_ptrace, SECCOMP_RET_KILL_PROCESS));
    assert_true(is_plain_with(SYS_gettid, SECCOMP_RET_LOG));
    const uint32_t verdicts[] = {SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_KILL_THREAD,
                                 SECCOMP_RET_TRAP, SECCOMP_RET_TRACE, SECCOMP_RET_USER_NOTIF};
    for (size_t i = 0; i < RP_COUNT(verdicts); i++) {
        assert_false(is_plain_with(SYS_rt_sigreturn, verdicts[i]));
        assert_false(is_plain_with(SYS_memfd_create, verdicts[i]));
    }
}

static void an_error_is_plain_only_where_it_is_harmless(void **state)
{
    (void)state;
    assert_true(is_plain_with(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EPERM));
    assert_false(is_plain_with(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EFAULT));
    assert_false(is_plain_with(SYS_mmap, SECCOMP_RET_ERRNO));
    assert_false(is_plain_with(SYS_timer_delete, SECCOMP_RET_ERRNO | EPERM));
}

static void every_outcome_of_a_look_at_arguments_must_be_harmless(void **state)
{
    (void)state;
#define BY_ARGUMENT(call, yes, no)                                                                 \
    IS_PLAIN(LOAD(nr), IF(BPF_JEQ, call, 0, 4), LOAD(args), IF(BPF_JEQ, 7, 0, 1), yes, no, ALLOW)
#define REFUSE RETURN(SECCOMP_RET_ERRNO | EPERM)
    assert_true(BY_ARGUMENT(SYS_ioctl, KILL, ALLOW));
    assert_false(BY_ARGUMENT(SYS_prctl, KILL, ALLOW));
    assert_false(BY_ARGUMENT(SYS_prctl, ALLOW, KILL));
    assert_true(BY_ARGUMENT(SYS_socket, REFUSE, ALLOW));
    assert_false(BY_ARGUMENT(SYS_timer_delete, REFUSE, ALLOW));
    assert_false(IS_PLAIN(LOAD(instruction_pointer), IF(BPF_JGE, 0, 0, 1), ALLOW, KILL));
    assert_false(IS_PLAIN(LOAD(args), IF(BPF_JEQ, 1, 0, 2), IF(BPF_JEQ, 2, 0, 1), KILL, ALLOW));
}

static void jumps_follow_the_architecture_and_the_number(void **state)
{
    (void)state;
    assert_true(IS_PLAIN(LOAD(arch), IF(BPF_JEQ, AUDIT_ARCH_X86_64, 2, 0),
                         IF(BPF_JEQ, AUDIT_ARCH_AARCH64, 1, 0), KILL, LOAD(nr),
                         IF(BPF_JGE, 0x40000000, 0, 1), KILL, ALLOW));
    assert_false(IS_PLAIN(LOAD(nr), IF(BPF_JGT, SYS_gettid, 0, 1), KILL, ALLOW));
    assert_false(IS_PLAIN(LOAD(nr), IF(BPF_JSET, 1, 0, 1), KILL, ALLOW));
    assert_true(IS_PLAIN(LOAD(nr), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0), IF(BPF_JEQ, 0, 1, 0),
                         KILL, BPF_STMT(BPF_JMP | BPF_JA, 1), KILL, ALLOW));
}

static void a_faulty_program_is_not_plain(void **state)
{
    (void)state;
    assert_false(rp_filter_is_plain(NULL, 0));
    assert_false(IS_PLAIN(LOAD(nr)));
    assert_false(IS_PLAIN(BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), ALLOW));
    assert_false(IS_PLAIN(IF(BPF_JEQ, 0, 200, 200), ALLOW));
    assert_false(IS_PLAIN(BPF_STMT(0xffff, 0), ALLOW));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_stubs_own_calls_matter),
        cmocka_unit_test(an_error_is_plain_only_where_it_is_harmless),
        cmocka_unit_test(every_outcome_of_a_look_at_arguments_must_be_harmless),
        cmocka_unit_test(jumps_follow_the_architecture_and_the_number),
        cmocka_unit_test(a_faulty_program_is_not_plain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
