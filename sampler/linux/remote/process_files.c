#include "sampler/linux/remote/process_files.h"

#include <fcntl.h>
#include <stdio.h>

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
