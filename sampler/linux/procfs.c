#include "sampler/linux/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/format.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "linux_context.h"

/* Mostly for the list of groups, which stands before the fields that matter. */
#define STATUS_SIZE 16384

uint64_t rp_procfs_number(const char **text, unsigned base)
{
    uint64_t number = 0;
    for (;; ++*text) {
        char digit = **text;
        if (digit >= '0' && digit <= '9')
            number = number * base + (uint64_t)(digit - '0');
        else if (base == 16 && digit >= 'a' && digit <= 'f')
            number = number * base + (uint64_t)(digit - 'a' + 10);
        else
            return number;
    }
}

int rp_procfs_open_tasks(void)
{
    return rp_sys_open(AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY);
}

size_t rp_procfs_count_tasks(int tasks)
{
    struct rp_sys_status folder;
    /* The folder has a link for each thread, and two more. */
    return tasks >= 0 && rp_sys_stat(tasks, "", &folder) == 0 && folder.links > 2 ? folder.links - 2
                                                                                  : 0;
}

int rp_procfs_open_self(void)
{
    char expected[48] = "", link[48] = "";
    rp_format_number(expected, sizeof expected, rp_sys_process_id(), 1);
    rp_format_text(expected, sizeof expected, "/task/");
    rp_format_number(expected, sizeof expected, (uint64_t)rp_syscall(SYS_gettid), 1);
    rp_syscall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", link, sizeof link - 1);
    if (strcmp(link, expected) != 0)
        return -ENOENT;
    return rp_sys_open(AT_FDCWD, "/proc/thread-self", O_RDONLY | O_DIRECTORY);
}

int rp_procfs_open_task_file(int tasks, int task, const char *name)
{
    if (tasks < 0)
        return -EBADF;
    char path[48] = "";
    rp_format_number(path, sizeof path, (uint64_t)task, 1);
    rp_format_text(path, sizeof path, "/");
    rp_format_text(path, sizeof path, name);
    return rp_sys_open(tasks, path, O_RDONLY);
}

long rp_procfs_read_task_file(int tasks, int task, const char *name, char *text, size_t size)
{
    int fd = rp_procfs_open_task_file(tasks, task, name);
    long length = fd < 0 ? fd : rp_sys_read_at(fd, text, size - 1, 0);
    rp_sys_close(fd);
    text[length < 0 ? 0 : length] = '\0';
    return length;
}

/* "running", "-1 SP PC" outside a system call, or its number, six arguments, SP and PC. */
enum rp_task_state rp_procfs_parse_registers(const char *line, struct rp_registers *registers)
{
    if (line[0] == 'r')
        return RP_TASK_RUNNING;
    uint64_t values[8];
    unsigned count = 0;
    while (count < 8 && (line = strchr(line, 'x'))) {
        line++;
        values[count++] = rp_procfs_number(&line, 16);
    }
    if ((count != 2 && count != 8) || values[count - 1] == 0)
        return RP_TASK_UNREADABLE;
    registers->known = 0;
    for (unsigned i = 0; i + 2 < count; i++)
        rp_register_set(registers, rp_context_argument_register(i), values[i]);
    rp_register_set(registers, RP_REG_SP, values[count - 2]);
    rp_register_set(registers, RP_REG_PC, values[count - 1]);
    return RP_TASK_BLOCKED;
}

enum rp_task_state rp_procfs_read_registers(int syscall_file, struct rp_registers *registers,
                                            long *call)
{
    char line[192];
    *call = -1;
    long length = rp_sys_read_at(syscall_file, line, sizeof line - 1, 0);
    if (length <= 0)
        return length == -ESRCH   ? RP_TASK_DEAD
               : length == -EPERM ? RP_TASK_FORBIDDEN
                                  : RP_TASK_UNREADABLE;
    line[length] = '\0';
    if (line[0] >= '0' && line[0] <= '9')
        *call = (long)rp_procfs_number(&(const char *){line}, 10);
    return rp_procfs_parse_registers(line, registers);
}

enum rp_task_state rp_procfs_queue_state(int tasks, int task)
{
    char text[4];
    if (rp_procfs_read_task_file(tasks, task, "wchan", text, sizeof text) <= 0)
        return RP_TASK_UNREADABLE;
    return text[0] == '0' ? RP_TASK_ON_QUEUE : RP_TASK_BLOCKED;
}

char rp_procfs_state_letter(int tasks, int task)
{
    char text[128];
    rp_procfs_read_task_file(tasks, task, "stat", text, sizeof text);
    const char *name_end = strrchr(text, ')');
    if (!name_end || name_end[1] != ' ')
        return '?';
    return name_end[2];
}

uint64_t rp_procfs_stat_field(const char *text, enum rp_stat_field wanted)
{
    const char *field = strrchr(text, ')');
    for (unsigned number = RP_STAT_STATE; field && number <= wanted; number++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    field++;
    return rp_procfs_number(&field, 10);
}

uint64_t rp_procfs_read_stat_field(int tasks, int task, enum rp_stat_field field)
{
    char text[RP_STAT_SIZE];
    rp_procfs_read_task_file(tasks, task, "stat", text, sizeof text);
    return rp_procfs_stat_field(text, field);
}

int rp_procfs_main_exit_status(void)
{
    int tasks = rp_procfs_open_tasks();
    int status = (int)rp_procfs_read_stat_field(tasks, (int)rp_sys_process_id(), RP_STAT_EXIT_CODE);
    rp_sys_close(tasks);
    return status;
}

bool rp_procfs_birth_of(uint64_t start_time, int64_t *birth_ns)
{
    int64_t ticks = (int64_t)start_time;
    /* In this order, a switch at the end of the system call does not part the two readings. */
    int64_t now_ns = rp_monotonic_ns();
    struct timespec uptime = {0};
    if (ticks == 0 || rp_syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &uptime) != 0)
        return false;
    *birth_ns = now_ns - (uptime.tv_sec * RP_SECOND + uptime.tv_nsec - ticks * RP_PROCFS_TICK_NS);
    return true;
}

bool rp_procfs_read_birth(int tasks, int task, int64_t *birth_ns)
{
    return rp_procfs_birth_of(rp_procfs_read_stat_field(tasks, task, RP_STAT_START_TIME), birth_ns);
}

bool rp_procfs_read_name(int tasks, int task, char *name, size_t size)
{
    long length = rp_procfs_read_task_file(tasks, task, "comm", name, size);
    if (length > 0 && name[length - 1] == '\n')
        name[length - 1] = '\0';
    return length > 0;
}

static bool find_number(const char *text, const char *key, unsigned base, uint64_t *number)
{
    text = strstr(text, key);
    if (!text)
        return false;
    text += strlen(key);
    *number = rp_procfs_number(&text, base);
    return true;
}

bool rp_procfs_read_status(int tasks, int task, struct rp_task_status *status)
{
    char text[STATUS_SIZE];
    rp_procfs_read_task_file(tasks, task, "status", text, sizeof text);
    *status = (struct rp_task_status){0};
    find_number(text, "\nvoluntary_ctxt_switches:\t", 10, &status->waits);
    find_number(text, "\nnonvoluntary_ctxt_switches:\t", 10, &status->preemptions);
    const char *ids = strstr(text, "\nNSpid:");
    for (ids = ids ? ids + strlen("\nNSpid:") : ""; *ids++ == '\t';)
        status->innermost_id = rp_procfs_number(&ids, 10);
    return find_number(text, "\nSigBlk:\t", 16, &status->blocked_signals);
}

bool rp_procfs_read_schedstat(int file, struct rp_schedstat *reading)
{
    char text[80];
    long size = file < 0 ? -1 : rp_sys_read_at(file, text, sizeof text - 1, 0);
    if (size <= 0)
        return false;
    text[size] = '\0';
    const char *at = text;
    reading->cpu_ns = (int64_t)rp_procfs_number(&at, 10);
    at += *at == ' ';
    reading->queued_ns = (int64_t)rp_procfs_number(&at, 10);
    at += *at == ' ';
    reading->arrivals = rp_procfs_number(&at, 10);
    return true;
}

bool rp_procfs_read_descriptor(int tasks, int task, int fd, char *target, size_t size)
{
    char path[48] = "";
    rp_format_number(path, sizeof path, (uint64_t)task, 1);
    rp_format_text(path, sizeof path, "/fd/");
    rp_format_number(path, sizeof path, (unsigned)fd, 1);
    long length = rp_syscall(SYS_readlinkat, tasks, path, target, size - 1);
    target[length < 0 ? 0 : length] = '\0';
    return length > 0;
}
