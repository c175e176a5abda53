/*
 * Hosts that shut themselves in: under a seccomp filter that kills, or out of sight of their files.
 */
#include <sys/mount.h>
#include <sys/stat.h>

#include "filter.h"

static FRAME void work_shut_in(void)
{
    burn(2 * WORK_NS);
}

static FRAME void rest_shut_in(void)
{
    rest(300 * MS);
    __asm__ volatile("");
}

static void work_and_rest(void)
{
    work_shut_in();
    rest_shut_in();
}

static void go_on_with_a_child(void)
{
    pid_t child = fork_child();
    work_and_rest();
    if (child == 0)
        _exit(0);
    await_success(child);
}

/* It allows just what this program goes on to call. */
static void allow_little(void)
{
    const unsigned calls[] = {SYS_clock_gettime,   SYS_clock_nanosleep, SYS_clone, SYS_wait4,
                              SYS_set_robust_list, SYS_exit_group,      SYS_write};
    puts("started");
    work();
    install_filter(arguments[0], calls, COUNT(calls), true);
    go_on_with_a_child();
}

static void launch(const unsigned *calls, size_t count)
{
    install_filter("prctl", calls, count, false);
    CHECK(execv(arguments[0], arguments) == 0);
}

/* A launcher that kills for whatever a profiler might call in its command. */
static void launch_without_profilers_calls(void)
{
    const unsigned calls[] = {SYS_timer_create,     SYS_timer_settime,  SYS_rt_sigreturn,
                              SYS_memfd_create,     SYS_socket,         SYS_sendmsg,
                              SYS_process_vm_readv, SYS_perf_event_open};
    launch(calls, COUNT(calls));
}

/* As systemd's SystemCallFilter=~@debug does. */
static void launch_without_debugging(void)
{
    const unsigned calls[] = {SYS_perf_event_open, SYS_ptrace};
    launch(calls, COUNT(calls));
}

static void change_root(void)
{
    CHECK(mkdir("empty", 0700) == 0 || errno == EEXIST);
    CHECK(chroot("empty") == 0 && chdir("/") == 0);
    go_on_with_a_child();
}

/* Only in a mount namespace of its own. */
static void hide_temporary_folder(void)
{
    CHECK(mount("none", getenv("TMPDIR"), "tmpfs", 0, NULL) == 0);
    go_on_with_a_child();
}

SCENARIOS(SCENARIO(allow_little), SCENARIO(launch_without_profilers_calls),
          SCENARIO(launch_without_debugging), SCENARIO(change_root),
          SCENARIO(hide_temporary_folder), SCENARIO(go_on_with_a_child))
