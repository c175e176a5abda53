/*
 * confine HOW COMMAND...: starts the command
 *   pids                           as process 1 of a pid namespace of its own;
 *   no-proc                        in a mount namespace of its own, with an empty /proc;
 *   process_vm_readv, close_range  under a filter that refuses that call;
 *   MADV_WIPEONFORK                under one that refuses that advice.
 * Exits with 77 where the system grants no namespaces.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "refuse.h"

#define NO_NAMESPACES 77

static void need(bool granted)
{
    if (!granted)
        _exit(NO_NAMESPACES);
}

static void write_file(const char *path, const char *text)
{
    int file = open(path, O_WRONLY);
    need(file >= 0 && write(file, text, strlen(text)) > 0);
    close(file);
}

/* Root of its user namespace alone: to the rest of the system it is the same user. */
static void map_ids(uid_t user, gid_t group)
{
    char map[64];
    write_file("/proc/self/setgroups", "deny");
    snprintf(map, sizeof map, "0 %u 1", user);
    write_file("/proc/self/uid_map", map);
    snprintf(map, sizeof map, "0 %u 1", group);
    write_file("/proc/self/gid_map", map);
}

/* Returns in the child. Unlike unshare, clone makes a user namespace beside other threads. */
static void enter_namespaces(bool has_own_pids)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    bool is_admin = user == 0 && prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) == 1;
    long flags = CLONE_NEWNS | (has_own_pids ? CLONE_NEWPID : 0) | (is_admin ? 0 : CLONE_NEWUSER);
    pid_t child = (pid_t)syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
    need(child >= 0);
    if (child > 0) {
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status));
        exit(WEXITSTATUS(status));
    }
    if (!is_admin)
        map_ids(user, group);
    need(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    need(mount("none", "/proc", has_own_pids ? "proc" : "tmpfs", 0, NULL) == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    bool has_own_pids = strcmp(argv[1], "pids") == 0;
    if (has_own_pids || strcmp(argv[1], "no-proc") == 0)
        enter_namespaces(has_own_pids);
    else
        refuse_call(argv[1]);
    execv(argv[2], argv + 2);
    perror(argv[2]);
    _exit(1);
}
