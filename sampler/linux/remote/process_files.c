#include "sampler/linux/remote/process_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/sys.h"
#include "sampler/linux/procfs.h"

/* The kernel's flags for a task. */
#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40

int rp_process_open(int process)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", process);
    return rp_sys_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
}

struct thread_search {
    int tasks, found;
};

static void try_thread(void *context, const char *name)
{
    struct thread_search *search = context;
    if (search->found >= 0)
        return;
    struct rp_process_stat stat;
    int folder = rp_process_open((int)strtol(name, NULL, 10));
    /* Its id may have gone to a stranger since it was listed. */
    if (rp_process_read_stat(folder, &stat) && !stat.is_exiting &&
        rp_process_may_read(search->tasks, name))
        search->found = folder;
    else
        rp_sys_close(folder);
}

int rp_process_open_live_thread(int folder)
{
    struct thread_search search = {rp_sys_open(folder, "task", O_RDONLY | O_DIRECTORY), -1};
    if (search.tasks >= 0)
        rp_sys_list(search.tasks, try_thread, &search);
    rp_sys_close(search.tasks);
    return search.found;
}

bool rp_process_read_stat(int folder, struct rp_process_stat *stat)
{
    char text[RP_STAT_SIZE] = "";
    int fd = folder < 0 ? -1 : rp_sys_open(folder, "stat", O_RDONLY);
    bool is_read = fd >= 0 && rp_sys_read_at(fd, text, sizeof text - 1, 0) > 0;
    rp_sys_close(fd);
    uint64_t flags = rp_procfs_stat_field(text, RP_STAT_FLAGS);
    *stat = (struct rp_process_stat){
        .parent = (int)rp_procfs_stat_field(text, RP_STAT_PARENT),
        .is_copy = flags & PF_FORKNOEXEC,
        .is_exiting = flags & PF_EXITING,
        .thread_count = rp_procfs_stat_field(text, RP_STAT_THREADS),
    };
    rp_procfs_birth_of(rp_procfs_stat_field(text, RP_STAT_START_TIME), &stat->birth_ns);
    return is_read;
}

bool rp_process_read_file(int folder, const char *name, size_t limit, struct rp_buffer *contents)
{
    char chunk[16 * RP_KIB];
    size_t size = 0;
    int fd = folder < 0 ? -1 : rp_sys_open(folder, name, O_RDONLY);
    for (long got; fd >= 0 && size < limit &&
                   (got = rp_sys_read_at(fd, chunk, RP_MIN(sizeof chunk, limit - size), size)) > 0;
         size += (size_t)got)
        rp_buffer_append(contents, chunk, (size_t)got);
    rp_sys_close(fd);
    return size > 0 && !contents->failed;
}

bool rp_process_may_read(int folder, const char *name)
{
    int fd = folder < 0 ? -1 : rp_sys_open(folder, name, O_RDONLY);
    rp_sys_close(fd);
    return fd >= 0;
}
