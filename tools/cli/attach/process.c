#include "tools/cli/attach/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "sdk/stub/hello.h"
#include "spool/files.h"

#define MAX_FILE_SIZE (8 * RP_MIB)
#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"
#define SDK_THREAD_NAME "rumprof\n"
#define DELETED " (deleted)"

/* Empty when it cannot be read. A NUL follows the contents. */
static struct rp_buffer read_path(const char *path)
{
    struct rp_buffer contents = {0};
    if (rp_file_read(path, MAX_FILE_SIZE, &contents, NULL) != 0)
        rp_buffer_free(&contents);
    rp_buffer_append(&contents, "", 1);
    return contents;
}

static struct rp_buffer read_file(pid_t task, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", task, name);
    return read_path(path);
}

/* What follows the key on its line of a status file; empty when there is none. */
static const char *field(const struct rp_buffer *status, const char *key)
{
    const char *line = status->failed ? NULL : strstr(status->data, key);
    return line ? line + strlen(key) : "";
}

static long number(const struct rp_buffer *status, const char *key)
{
    return strtol(field(status, key), NULL, 10);
}

static int refuse_other_user(pid_t pid, struct rp_error *error)
{
    return rp_fail(error, -EPERM,
                   "process %d belongs to another user: run rumprof as that user, or with sudo",
                   pid);
}

static int check_status(pid_t pid, const struct rp_buffer *status, struct rp_error *error)
{
    long group = number(status, "\nTgid:\t");
    if (group == 0 && kill(pid, 0) != 0 && errno == EPERM) /* /proc is mounted with hidepid */
        return refuse_other_user(pid, error);
    if (group == 0)
        return rp_fail(error, -ESRCH,
                       "there is no process %d: find its id with `pgrep NAME` here, since a "
                       "container's processes have other ids outside it",
                       pid);
    if (group != pid)
        return rp_fail(error, -EINVAL, "%d is a thread: give the id of its process, %ld", pid,
                       group);
    if (pid == getpid())
        return rp_fail(error, -EINVAL, "%d is this rumprof: give another process's id", pid);
    /* Otherwise only its main thread has no memory, because that has ended. */
    if (*field(status, "\nVmSize:") || number(status, "\nThreads:\t") > 1)
        return 0;
    if (*field(status, "\nState:\t") == 'Z')
        return rp_fail(error, -ESRCH, "process %d has ended: attach to one that still runs", pid);
    return rp_fail(error, -EINVAL,
                   "%d is a kernel thread, and rumprof profiles only programs: use `perf record`",
                   pid);
}

static int explain_denial(pid_t pid, const struct rp_buffer *status, struct rp_error *error)
{
    struct rp_buffer yama = read_path(YAMA_SCOPE);
    long scope = number(&yama, "");
    rp_buffer_free(&yama);
    if (scope >= 3)
        return rp_fail(error, -EPERM,
                       "kernel.yama.ptrace_scope is 3, so nobody may read process %d: start it "
                       "with `rumprof run --observer inside`",
                       pid);
    if (geteuid() == 0)
        return rp_fail(error, -EPERM,
                       "reading process %d needs CAP_SYS_PTRACE, even for root: start the "
                       "container with --cap-add SYS_PTRACE, or run rumprof outside it",
                       pid);
    if (number(status, "\nUid:\t") != geteuid())
        return refuse_other_user(pid, error);
    if (scope > 0)
        return rp_fail(error, -EPERM,
                       "kernel.yama.ptrace_scope is %ld, which keeps you from reading process %d: "
                       "use sudo, set that sysctl to 0, or start the program with `rumprof run`",
                       scope, pid);
    return rp_fail(error, -EPERM,
                   "process %d is undumpable, or has changed its user, group or capabilities, so "
                   "you may not read it: use sudo, and in a container --cap-add SYS_PTRACE",
                   pid);
}

/* Finds a thread that is still alive, which the main one need not be. */
static int check_threads(pid_t pid, pid_t *live, struct rp_error *error)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    rp_names tasks = {0};
    bool has_sdk = false;
    rp_spool_list(path, &tasks, NULL);
    for (size_t i = 0; i < tasks.count; i++) {
        pid_t task = (pid_t)strtol(tasks.items[i], NULL, 10);
        struct rp_buffer status = read_file(task, "status");
        has_sdk |= task != pid && strncmp(field(&status, "Name:\t"), SDK_THREAD_NAME,
                                          strlen(SDK_THREAD_NAME)) == 0;
        if (*field(&status, "\nVmSize:") && (task == pid || !*live))
            *live = task;
        rp_buffer_free(&status);
    }
    rp_names_free(&tasks);
    if (has_sdk)
        return rp_fail(error, -EBUSY,
                       "process %d profiles itself with rumprof's SDK or preload library, whose "
                       "consent and flags rule: `rumprof status` finds its profiles, and `rumprof "
                       "flags` changes what it records",
                       pid);
    return *live ? 0 : rp_fail(error, -ESRCH, "process %d has just ended", pid);
}

/* Unlike its arguments and its threads' names, programs leave this alone. */
static void read_command(struct rp_process *process, pid_t task, int memory)
{
    struct rp_buffer vector = read_file(task, "auxv");
    for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= vector.size; at += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry;
        memcpy(&entry, vector.data + at, sizeof entry);
        if (entry.a_type == AT_EXECFN &&
            pread(memory, process->command, PATH_MAX - 1, (off_t)entry.a_un.a_val) < 0)
            break;
    }
    rp_buffer_free(&vector);
    /* Such as /proc/self/exe and /dev/fd/3, which name no program. */
    if (!process->command[0] || strncmp(process->command, "/proc/", strlen("/proc/")) == 0 ||
        strncmp(process->command, "/dev/fd/", strlen("/dev/fd/")) == 0)
        memcpy(process->command, process->executable, PATH_MAX);
}

static void describe(struct rp_process *process, pid_t task, int memory)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/exe", task);
    if (readlink(path, process->executable, PATH_MAX - 1) > 0 &&
        rp_name_ends_with(process->executable, DELETED))
        process->executable[strlen(process->executable) - strlen(DELETED)] = '\0';
    read_command(process, task, memory);
    static const char variable[] = RP_OBSERVER_VARIABLE "=";
    struct rp_buffer environment = read_file(task, "environ");
    process->is_under_run = !environment.failed && memmem(environment.data, environment.size,
                                                          variable, sizeof variable - 1);
    rp_buffer_free(&environment);
}

static int inspect(struct rp_process *process, pid_t pid, const struct rp_buffer *status,
                   struct rp_error *error)
{
    pid_t live = 0;
    int result = check_status(pid, status, error);
    if (result == 0)
        result = check_threads(pid, &live, error);
    if (result != 0)
        return result;
    /* The kernel makes the same check here as for all that the observer reads. */
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", live);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return errno == EACCES || errno == EPERM
                   ? explain_denial(pid, status, error)
                   : rp_fail_errno(error, "cannot read process %d", pid);
    describe(process, live, memory);
    close(memory);
    return 0;
}

int rp_process_inspect(struct rp_process *process, pid_t pid, struct rp_error *error)
{
    *process = (struct rp_process){0};
    struct rp_buffer status = read_file(pid, "status");
    int result = inspect(process, pid, &status, error);
    rp_buffer_free(&status);
    return result;
}
