#include "sampler/linux/mounts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statfs.h>

#include "base/format.h"
#include "base/linux/syscall.h"
#include "base/macros.h"
#include "base/sys.h"
#include "sampler/linux/procfs.h"

static uint64_t busy[8];
static size_t busy_count;

uint64_t rp_mount_id(int fd)
{
    static const char key[] = "\nmnt_id:\t";
    char path[48] = "/proc/thread-self/fdinfo/", text[128] = "";
    rp_format_number(path, sizeof path, (unsigned)fd, 1);
    int info = fd < 0 ? -1 : rp_sys_open(AT_FDCWD, path, O_RDONLY);
    if (info >= 0)
        rp_syscall(SYS_read, info, text, sizeof text - 1);
    rp_sys_close(info);
    const char *at = strstr(text, key);
    return at ? rp_procfs_number(&(const char *){at + sizeof key - 1}, 10) : 0;
}

void rp_mounts_note_busy(const char *path)
{
    int place = rp_sys_open(AT_FDCWD, path, O_PATH);
    uint64_t id = rp_mount_id(place);
    rp_sys_close(place);
    if (id != 0 && busy_count < RP_COUNT(busy))
        busy[busy_count++] = id;
}

void rp_mounts_forget(void)
{
    busy_count = 0;
}

bool rp_mount_is_busy(int fd)
{
    uint64_t id = busy_count > 0 ? rp_mount_id(fd) : 0;
    for (size_t i = 0; i < busy_count; i++)
        if (busy[i] == id)
            return true;
    return false;
}

bool rp_mount_is_local(int fd)
{
    static const uint32_t kinds[] = {
        0xef53,     /* ext2 to ext4 */
        0x58465342, /* XFS */
        0x9123683e, /* Btrfs */
        0x01021994, /* tmpfs */
        0x858458f6, /* ramfs */
        0x794c7630, /* overlayfs */
        0x73717368, /* SquashFS */
        0xf2f52010, /* F2FS */
        0x2fc12fc1, /* ZFS */
        0xca451a4e, /* bcachefs */
        0xe0f5e1e2, /* EROFS */
    };
    struct statfs disk = {0};
    rp_syscall(SYS_fstatfs, fd, &disk);
    for (size_t i = 0; i < RP_COUNT(kinds); i++)
        if ((uint32_t)disk.f_type == kinds[i])
            return true;
    return false;
}
