/* What the stub reads of its process as it loads. A host may overwrite its environment later. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/format.h"
#include "base/linux/syscall.h"
#include "base/sys.h"
#include "sampler/linux/procfs.h"
#include "sdk/stub/stub.h"

/* Not getenv, which bash replaces with one that does not work before its main. */
static char **find_entry(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    return NULL;
}

const char *rp_stub_variable(const char *name)
{
    char **entry = find_entry(name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}

void rp_stub_make_absolute(char *path, size_t size)
{
    size_t path_size = strlen(path) + 1;
    if (path[0] == '/' || path[0] == '\0')
        return;
    /* The path waits at the buffer's end, so the signal handler needs no second one. */
    char *waiting = memmove(path + size - path_size, path, path_size);
    long folder_size = rp_syscall(SYS_getcwd, path, size - path_size);
    if (folder_size <= 0 || path[0] != '/')
        folder_size = 0;
    else
        path[folder_size - 1] = '/';
    memmove(path + folder_size, waiting, path_size);
}

/* A child may start in another folder, so it gets the absolute path too. */
static void fix_paths(void)
{
    static const char names[][20] = {"RUMPROF_SPOOL", "RUMPROF_DEFAULTS"};
    static char fixed[RP_COUNT(names)][sizeof names[0] + PATH_MAX];
    for (size_t i = 0; i < RP_COUNT(names); i++) {
        const char *path = rp_stub_variable(names[i]);
        if (!path || path[0] == '/' || path[0] == '\0' || strlen(path) >= PATH_MAX)
            continue;
        char **entry = find_entry(names[i]);
        rp_format_text(fixed[i], sizeof fixed[i], *entry);
        rp_stub_make_absolute(fixed[i] + (path - *entry), PATH_MAX);
        *entry = fixed[i];
    }
}

size_t rp_stub_read_settings(struct rp_hello *hello)
{
    if (program_invocation_short_name)
        rp_format_text(hello->process_name, sizeof hello->process_name,
                       program_invocation_short_name);
    fix_paths();
    size_t used = 0;
    for (char **entry = environ; *entry; entry++) {
        size_t size = rp_hello_is_setting(*entry) ? strlen(*entry) + 1 : SIZE_MAX;
        if (size <= sizeof hello->settings - used) {
            memcpy(hello->settings + used, *entry, size);
            used += size;
        }
    }
    return used;
}

/* It makes only calls that the loader has just made too. */
static bool read_whole(const char *path, char *text, size_t size)
{
    long fd = rp_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    long length = rp_syscall(SYS_read, fd, text, size - 1);
    rp_sys_close((int)fd);
    if (length <= 0 || (size_t)length == size - 1)
        return false;
    text[length] = '\0';
    return true;
}

uint32_t rp_stub_count_filters(char *scratch, size_t size)
{
    return read_whole("/proc/self/status", scratch, size) ? rp_count_filters(scratch)
                                                          : RP_UNKNOWN_FILTERS;
}

bool rp_stub_has_terminal(char *scratch, size_t size)
{
    return !read_whole("/proc/self/stat", scratch, size) ||
           rp_procfs_stat_field(scratch, RP_STAT_TERMINAL) != 0;
}
