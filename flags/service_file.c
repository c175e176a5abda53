#include "flags/service_file.h"

#include <fcntl.h>
#include <string.h>

#include "base/crc32.h"
#include "base/format.h"
#include "base/sys.h"

void rp_service_file_path(char path[PATH_MAX], const char *spool, const char *kind,
                          const char *service)
{
    path[0] = '\0';
    rp_format_text(path, PATH_MAX, spool);
    rp_format_text(path, PATH_MAX, "/.");
    rp_format_text(path, PATH_MAX, kind);
    rp_format_text(path, PATH_MAX, "-");
    rp_format_number(path, PATH_MAX, rp_crc32(service, strlen(service)), 10);
}

long rp_service_file_read(const char *path, void *bytes, size_t size)
{
    int fd = rp_sys_open(RP_SYS_CURRENT_FOLDER, path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
    long result = fd < 0 ? fd : rp_sys_read_at(fd, bytes, size, 0);
    rp_sys_close(fd);
    return result;
}

/* Not synced, which would keep a starting host waiting: a file cut short is taken for none. */
static int replace(const char *path, const void *bytes, size_t size)
{
    char draft[PATH_MAX] = "";
    rp_format_text(draft, sizeof draft, path);
    rp_format_text(draft, sizeof draft, ".");
    rp_format_number(draft, sizeof draft, rp_sys_process_id(), 1);
    int fd = rp_sys_open(RP_SYS_CURRENT_FOLDER, draft,
                         O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOFOLLOW);
    int result = fd < 0 ? fd : rp_sys_write_all(fd, bytes, size);
    rp_sys_close(fd);
    if (result == 0)
        result = rp_sys_rename(RP_SYS_CURRENT_FOLDER, draft, path);
    if (result != 0)
        rp_sys_remove(RP_SYS_CURRENT_FOLDER, draft);
    return result;
}

void rp_service_file_write(const char *path, const void *bytes, size_t size)
{
    char stored[RP_SERVICE_FILE_MAX_SIZE];
    if (bytes && rp_service_file_read(path, stored, sizeof stored) == (long)size &&
        memcmp(stored, bytes, size) == 0)
        return;
    /* Older values must not pass for the last ones. */
    if (!bytes || replace(path, bytes, size) != 0)
        rp_sys_remove(RP_SYS_CURRENT_FOLDER, path);
}
