#include "tools/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "sdk/settings/paths.h"
#include "tools/cli/local_files.h"

#define MAX_NAME_ATTEMPTS 10000
#define EXTENSION ".pprof"

/* The descriptor that a path such as /dev/fd/3 stands for, or -1. */
static int descriptor_at(const char *path)
{
    char folder[PATH_MAX], real[PATH_MAX], ours[PATH_MAX], *end;
    rp_cli_folder_of(folder, path);
    if (!realpath(folder, real) || !realpath("/proc/self/fd", ours) || strcmp(real, ours) != 0)
        return -1;
    long fd = strtol(rp_path_base_name(path), &end, 10);
    return *end || fd > INT_MAX ? -1 : (int)fd;
}

static bool is_descriptor(const char *path)
{
    return descriptor_at(path) >= 0;
}

static int refuse(const struct rp_output *output, struct rp_error *error)
{
    return rp_fail_errno(error, "cannot write the %s to %s",
                         output->text ? output->text : "profile", output->name);
}

static int adopt_stream(struct rp_output *output, int fd, struct rp_error *error)
{
    if (fd < 0)
        return refuse(output, error);
    output->kind = RP_OUTPUT_STREAM;
    output->stream = fd;
    if (isatty(fd) && !output->text)
        return rp_fail(error, -EINVAL, "%s is a terminal, and a profile is binary: name a file",
                       output->name);
    errno = EBADF;
    return (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? refuse(output, error) : 0;
}

/* Only creating a file shows that it can be done, on every file system and for root too. */
static int probe_folder(const struct rp_output *output, struct rp_error *error)
{
    char probe[PATH_MAX + 16];
    snprintf(probe, sizeof probe, "%s.XXXXXXXX" RP_FILE_TEMPORARY_SUFFIX, output->path);
    int fd = mkostemps(probe, (int)strlen(RP_FILE_TEMPORARY_SUFFIX), O_CLOEXEC);
    if (fd < 0)
        return refuse(output, error);
    unlink(probe);
    close(fd);
    return 0;
}

int rp_output_open(struct rp_output *output, const char *name, const char *what,
                   struct rp_error *error)
{
    *output = (struct rp_output){.kind = RP_OUTPUT_FILE, .text = what};
    snprintf(output->name, PATH_MAX, "%s", strcmp(name, "-") == 0 ? "/dev/stdout" : name);
    memcpy(output->path, output->name, PATH_MAX);
    if (!rp_cli_follow_links(output->path, is_descriptor))
        return refuse(output, error);
    int fd = descriptor_at(output->path);
    if (fd >= 0)
        return adopt_stream(output, fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), error);
    struct stat status;
    bool exists = stat(output->path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return adopt_stream(output, open(output->path, O_WRONLY | O_NOCTTY | O_CLOEXEC), error);
    if (exists && access(output->path, W_OK) != 0)
        return refuse(output, error);
    return probe_folder(output, error);
}

int rp_output_open_new(struct rp_output *output, const char *folder, const char *service,
                       struct rp_error *error)
{
    *output = (struct rp_output){.kind = RP_OUTPUT_NEW_FILE};
    char stamp[32], file[NAME_MAX];
    time_t now = time(NULL);
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    snprintf(file, sizeof file, "%s", service);
    /* Neither hidden, nor in another folder, nor taken for an option. */
    for (char *at = file; *at; at++)
        if (*at == '/' || (at == file && strchr(".-", *at)))
            *at = '_';
    snprintf(output->path, PATH_MAX, "%s%s%s-%s", folder ? folder : "", folder ? "/" : "", file,
             stamp);
    snprintf(output->name, PATH_MAX, "%s",
             folder ? folder : "the current folder (-o names a file)");
    return probe_folder(output, error);
}

/* Runs that start in the same second must not share a name. */
static int reserve_name(struct rp_output *output, struct rp_error *error)
{
    for (int number = 1; number < MAX_NAME_ATTEMPTS; number++) {
        snprintf(output->name, PATH_MAX, "%.4000s%s%.0d" EXTENSION, output->path,
                 number > 1 ? "-" : "", number > 1 ? number : 0);
        int fd = open(output->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0) {
            close(fd);
            memcpy(output->path, output->name, PATH_MAX);
            return 0;
        }
        if (errno != EEXIST)
            break;
    }
    return refuse(output, error);
}

static int replace_file(const char *path, const struct rp_buffer *contents, struct rp_error *error)
{
    struct stat old;
    bool existed = stat(path, &old) == 0;
    mode_t mode = existed ? old.st_mode & 0777 : 0666;
    int result = rp_file_replace(path, contents->data, contents->size, mode, error);
    if (result == 0 && existed)
        chmod(path, mode);
    return result;
}

int rp_output_write(struct rp_output *output, const struct rp_buffer *contents,
                    struct rp_error *error)
{
    if (output->kind == RP_OUTPUT_STREAM)
        return rp_file_write_all(output->stream, contents->data, contents->size) == 0
                   ? 0
                   : refuse(output, error);
    if (output->kind == RP_OUTPUT_FILE)
        return replace_file(output->path, contents, error);
    int result = reserve_name(output, error);
    if (result != 0)
        return result;
    result = replace_file(output->path, contents, error);
    if (result != 0)
        unlink(output->path);
    return result;
}

void rp_output_close(struct rp_output *output)
{
    if (output->kind == RP_OUTPUT_STREAM)
        close(output->stream);
    output->kind = RP_OUTPUT_NONE;
}
