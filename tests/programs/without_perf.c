/*
 * without_perf COMMAND...: runs the command under a seccomp filter that refuses perf_event_open, as
 * Docker's does. Root also keeps only Docker's default capabilities. With no command, it succeeds
 * if this process may use perf. Link it statically, so that it loads nothing from LD_PRELOAD.
 */
#include <err.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BIT(name) (UINT32_C(1) << CAP_##name)
#define DOCKERS_CAPABILITIES                                                                       \
    (BIT(CHOWN) | BIT(DAC_OVERRIDE) | BIT(FOWNER) | BIT(FSETID) | BIT(KILL) | BIT(SETGID) |        \
     BIT(SETUID) | BIT(SETPCAP) | BIT(NET_BIND_SERVICE) | BIT(NET_RAW) | BIT(SYS_CHROOT) |         \
     BIT(MKNOD) | BIT(AUDIT_WRITE) | BIT(SETFCAP))

static bool may_use_perf(void)
{
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof clock,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .exclude_kernel = 1};
    return syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0) >= 0;
}

static void refuse_perf(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    /* Docker does not set no_new_privs, which only a process without CAP_SYS_ADMIN has to. */
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0 &&
        (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0))
        err(125, "seccomp");
}

/* After exec, root has exactly its bounding set. */
static void keep_dockers_capabilities(void)
{
    for (int number = 0; prctl(PR_CAPBSET_READ, number) >= 0; number++) {
        bool is_kept = number < 32 && (DOCKERS_CAPABILITIES >> number & 1);
        if (!is_kept && prctl(PR_CAPBSET_DROP, number) != 0)
            err(125, "capability %d", number);
    }
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return !may_use_perf();
    refuse_perf();
    if (geteuid() == 0)
        keep_dockers_capabilities();
    execvp(argv[1], argv + 1);
    err(127, "%s", argv[1]);
}
