#include "spool/run_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "spool/files.h"

/* Far longer than the moment between creating a file and locking it. */
#define STALE_AGE_NS (60 * RP_SECOND)

static bool path_of(char path[PATH_MAX], const char *spool, const char *run_id)
{
    size_t length = strspn(run_id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   "0123456789-");
    return length > 0 && length < RP_RUN_ID_SIZE && run_id[length] == '\0' &&
           snprintf(path, PATH_MAX, "%s/" RP_RUNS_FOLDER "/%s", spool, run_id) < PATH_MAX;
}

static void remove_files_of_killed_runs(const char *spool)
{
    char path[PATH_MAX];
    rp_names names = {0};
    rp_spool_join(path, spool, RP_RUNS_FOLDER);
    rp_spool_list(path, &names, NULL);
    for (size_t i = 0; i < names.count; i++)
        if (path_of(path, spool, names.items[i]))
            rp_spool_remove_if_stale(path, STALE_AGE_NS);
    rp_names_free(&names);
}

int rp_run_lock_take(const char *spool, const char *run_id, struct rp_error *error)
{
    char path[PATH_MAX];
    if (!path_of(path, spool, run_id))
        return rp_fail(error, -EINVAL, "'%s' cannot be the id of a run", run_id);
    remove_files_of_killed_runs(spool);
    return rp_spool_lock(path, 0, error);
}

void rp_run_lock_release(const char *spool, const char *run_id, int fd)
{
    char path[PATH_MAX];
    if (path_of(path, spool, run_id))
        unlink(path);
    rp_spool_release(fd);
}

bool rp_run_lock_is_held(const char *spool, const char *run_id)
{
    char path[PATH_MAX];
    int fd = path_of(path, spool, run_id) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool is_held = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    rp_spool_release(fd);
    return is_held;
}

/* A process's id means nothing in another pid namespace. Returns the length before that id. */
static size_t name_exec_lock(char name[RP_RUN_ID_SIZE], int process)
{
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    snprintf(name, RP_RUN_ID_SIZE, "exec-%llu-%d", (unsigned long long)namespace.st_ino, process);
    return (size_t)(strrchr(name, '-') + 1 - name);
}

int rp_exec_lock_take(const char *spool, int process)
{
    char name[RP_RUN_ID_SIZE];
    name_exec_lock(name, process);
    return rp_run_lock_take(spool, name, NULL);
}

void rp_exec_lock_release(const char *spool, int process, int fd)
{
    char name[RP_RUN_ID_SIZE];
    name_exec_lock(name, process);
    rp_run_lock_release(spool, name, fd);
}

bool rp_exec_lock_is_overdue(const char *spool)
{
    char path[PATH_MAX];
    rp_names names = {0};
    rp_spool_join(path, spool, RP_RUNS_FOLDER);
    rp_spool_list(path, &names, NULL);
    char any[RP_RUN_ID_SIZE];
    size_t length = name_exec_lock(any, 0);
    bool is_overdue = false;
    for (size_t i = 0; !is_overdue && i < names.count; i++) {
        const char *name = names.items[i];
        if (strncmp(name, any, length) != 0)
            continue;
        pid_t process = (pid_t)strtol(name + length, NULL, 10);
        is_overdue = process > 0 && kill(process, 0) != 0 && errno == ESRCH &&
                     rp_run_lock_is_held(spool, name);
    }
    rp_names_free(&names);
    return is_overdue;
}
