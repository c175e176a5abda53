#include "sampler/linux/remote/holding.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "sampler/linux/mounts.h"
#include "sampler/linux/remote/host_file.h"

#define MAX_PRECAUTIONS 768
#define MAX_NEEDED 256
#define SHARE_OF_DESCRIPTORS 16
#define MAX_WHOLE_COPY_SIZE (16 * RP_MIB)
#define MAX_WHOLE_COPIES_SIZE (64 * RP_MIB)
#define MAX_PINNED_SIZE (256 * RP_MIB)
#define SHARE_OF_FREE_SPACE 4

static size_t held_count;
static uint64_t copied_size, pinned_size;

static bool is_on_lasting_root(int fd, int folder)
{
    int root = rp_host_file_open_lasting_root(folder);
    uint64_t mount = rp_mount_id(root);
    rp_sys_close(root);
    return mount != 0 && mount == rp_mount_id(fd);
}

/* The copy has the file's time, which stands in for a missing build id. */
static void exchange_for_copy(struct rp_holding *holding)
{
    const struct rp_sys_status *status = &holding->kept.status;
    if (status->size > MAX_WHOLE_COPY_SIZE || copied_size + status->size > MAX_WHOLE_COPIES_SIZE)
        return;
    struct timespec time = {status->modified_epoch_ns / RP_SECOND,
                            status->modified_epoch_ns % RP_SECOND};
    int copy = memfd_create("rumprof-module", MFD_CLOEXEC), *fd = &holding->kept.bytes.fd;
    bool is_copied = copy >= 0 &&
                     sendfile(copy, *fd, &(off_t){0}, status->size) == (ssize_t)status->size &&
                     futimens(copy, (struct timespec[]){time, time}) == 0;
    rp_sys_close(is_copied ? *fd : copy);
    if (!is_copied)
        return;
    *fd = copy;
    rp_sys_stat(copy, "", &holding->opened);
    copied_size += holding->copied_size = status->size;
}

enum rp_hold rp_holding_choose(struct rp_holding *holding, int folder)
{
    struct rp_kept_file *kept = &holding->kept;
    int *fd = &kept->bytes.fd;
    holding->opened = kept->status;
    /* In another namespace, the host has the same file through a mount of its own. */
    int own = rp_real_path_of(*fd, kept->real_path)
                  ? rp_host_file_open_again(kept->real_path, &kept->status)
                  : -1;
    if (own >= 0) {
        rp_sys_close(*fd);
        *fd = own;
    }
    bool is_harmless = rp_mount_is_busy(*fd) && rp_mount_is_local(*fd);
    if (own >= 0)
        return is_harmless ? RP_HOLD_IF_ROOM : RP_HOLD_NEVER;
    kept->real_path[0] = '\0';
    if (!is_harmless && !is_on_lasting_root(*fd, folder))
        exchange_for_copy(holding);
    uint64_t disk_size, free;
    if (holding->copied_size == 0 && rp_sys_disk_space(*fd, &disk_size, &free) == 0 &&
        disk_size == 0)
        holding->pinned_size = kept->status.size;
    return RP_HOLD_NEEDED;
}

bool rp_holding_has_room(enum rp_hold hold)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    size_t most = RP_MIN(files.rlim_cur / SHARE_OF_DESCRIPTORS, MAX_PRECAUTIONS);
    return hold != RP_HOLD_NEVER && held_count < most + (hold == RP_HOLD_NEEDED ? MAX_NEEDED : 0);
}

bool rp_holding_pins_too_much(const struct rp_holding *holding)
{
    return holding->pinned_size > 0 && pinned_size > 0 &&
           pinned_size + holding->pinned_size > MAX_PINNED_SIZE;
}

void rp_holding_hold(struct rp_holding *holding)
{
    struct rp_kept_file *kept = &holding->kept;
    held_count++;
    pinned_size += holding->pinned_size;
    snprintf(kept->held_path, sizeof kept->held_path, "/proc/%" PRIu32 "/fd/%d",
             rp_sys_process_id(), kept->bytes.fd);
}

void rp_holding_close(struct rp_holding *holding)
{
    rp_kept_bytes_free(&holding->kept.bytes);
}

void rp_holding_free(struct rp_holding *holding)
{
    if (holding->kept.held_path[0]) {
        held_count--;
        pinned_size -= holding->pinned_size;
    }
    copied_size -= holding->copied_size;
    rp_holding_close(holding);
}

int rp_holding_open(const struct rp_holding *holding)
{
    const struct rp_kept_file *kept = &holding->kept;
    struct rp_sys_status now;
    if (kept->bytes.fd < 0)
        return rp_host_file_open_again(kept->real_path, &kept->status);
    bool is_same =
        rp_sys_stat(kept->bytes.fd, "", &now) == 0 && rp_file_is_same(&now, &holding->opened);
    return is_same ? kept->bytes.fd : -1;
}

bool rp_holding_is_burden(const struct rp_holding *holding, uint64_t *total)
{
    int fd = holding->kept.bytes.fd;
    struct rp_sys_status now;
    uint64_t size, free;
    if (fd < 0 || rp_sys_stat(fd, "", &now) != 0 || now.links > 0 ||
        rp_sys_disk_space(fd, &size, &free) != 0 || size == 0)
        return false;
    bool is_burden = *total + now.size > free / SHARE_OF_FREE_SPACE;
    *total += is_burden ? 0 : now.size;
    return is_burden;
}
