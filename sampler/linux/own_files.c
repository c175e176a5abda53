#include "sampler/linux/own_files.h"

#include <fcntl.h>
#include <string.h>

#include "base/format.h"
#include "base/linux/syscall.h"
#include "sampler/linux/kept_file.h"
#include "sampler/linux/mounts.h"

#define FIRST_HELD_FILE 256 /* the lower ones are for threads and for perf */
#define MAX_HELD 128

static struct rp_observer *observer;
static struct rp_sys_status first_root;

static bool has_changed_root(void)
{
    struct rp_sys_status root;
    return rp_sys_stat(AT_FDCWD, "/", &root) != 0 || root.device != first_root.device ||
           root.inode != first_root.inode;
}

static int open_if_mapped(int folder, const char *path, const struct rp_elf_image *image,
                          struct rp_sys_status *status)
{
    uint8_t stored[RP_ELF_HEAD_SIZE], mapped[RP_ELF_HEAD_SIZE];
    int fd = rp_file_open_plain(folder, path, status);
    if (fd >= 0 && rp_sys_read_at(fd, stored, sizeof stored, 0) == sizeof stored &&
        rp_memory_read_all(&observer->memory, image->header, mapped, sizeof mapped) &&
        memcmp(stored, mapped, sizeof stored) == 0)
        return fd;
    rp_sys_close(fd);
    return -1;
}

/* Only a privileged process may follow the links of its own mappings. */
static int open_module(const char *path, const struct rp_elf_image *image,
                       struct rp_sys_status *status)
{
    int folder = observer->own_folder;
    /* Without a build id, a later version may well have the same first bytes. */
    int fd = image->build_id_size ? open_if_mapped(AT_FDCWD, path, image, status) : -1;
    if (fd >= 0)
        return fd;
    struct rp_mapped_file mapped;
    if (!rp_mapped_file_find(folder, true, image, &mapped))
        return open_if_mapped(AT_FDCWD, path, image, status);
    if (!mapped.is_deleted)
        fd = open_if_mapped(AT_FDCWD, mapped.path, image, status);
    if (fd < 0)
        fd = open_if_mapped(folder, "exe", image, status);
    if (fd < 0)
        fd = open_if_mapped(folder, mapped.link, image, status);
    if (fd < 0 && rp_descriptor_link_find(folder, true, &mapped))
        fd = open_if_mapped(folder, mapped.link, image, status);
    return fd;
}

static bool hold(struct rp_kept_file *kept, int fd)
{
    int held = (int)rp_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, FIRST_HELD_FILE);
    if (held < 0 || held >= FIRST_HELD_FILE + MAX_HELD) {
        rp_sys_close(held);
        return false;
    }
    kept->bytes.fd = held;
    char *path = kept->held_path;
    rp_format_text(path, sizeof kept->held_path, "/proc/");
    rp_format_number(path, sizeof kept->held_path, (unsigned)observer->target->process_id, 1);
    rp_format_text(path, sizeof kept->held_path, "/task/");
    rp_format_number(path, sizeof kept->held_path, (unsigned)observer->own_id, 1);
    rp_format_text(path, sizeof kept->held_path, "/fd/");
    rp_format_number(path, sizeof kept->held_path, (unsigned)held, 1);
    return true;
}

static void keep(struct rp_file_keeper *keeper, struct rp_module *module,
                 const struct rp_elf_image *image, bool is_permanent)
{
    (void)keeper;
    struct rp_module_record *record = &module->record;
    struct rp_kept_file *kept = record->path[0] == '[' ? NULL : rp_sys_map(sizeof *kept);
    if (!kept)
        return;
    kept->bytes = rp_kept_bytes_of(-1);
    int fd = open_module(record->path, image, &kept->status);
    bool is_kept = false;
    if (fd >= 0) {
        bool is_busy = rp_mount_is_busy(fd);
        kept->is_private = !is_busy || has_changed_root();
        if (!rp_real_path_of(fd, kept->real_path))
            kept->real_path[0] = '\0';
        /* What is never unloaded keeps its mount busy by itself. */
        is_kept = ((is_permanent || (is_busy && rp_mount_is_local(fd))) && hold(kept, fd)) ||
                  rp_kept_file_copy_symbols(kept, fd);
        rp_sys_close(fd);
    }
    if (!is_kept)
        rp_kept_file_copy_exports(kept, &observer->memory, image);
    if (fd >= 0 && !record->build_id[0]) {
        record->file_size = kept->status.size;
        record->file_modified_epoch_ns = (uint64_t)kept->status.modified_epoch_ns;
    }
    module->kept = kept;
    record->held_path = kept->held_path;
    record->real_path = kept->real_path;
}

static void release(struct rp_file_keeper *keeper, struct rp_module *module)
{
    (void)keeper;
    if (module->kept)
        rp_kept_bytes_free(&module->kept->bytes);
    rp_sys_unmap(module->kept, sizeof *module->kept);
    module->kept = NULL;
    module->record.held_path = module->record.real_path = "";
}

struct rp_file_keeper *rp_own_files_start(struct rp_observer *own)
{
    static struct rp_file_keeper keeper = {keep, release};
    observer = own;
    if (first_root.inode == 0)
        rp_sys_stat(AT_FDCWD, "/", &first_root);
    rp_mounts_forget();
    rp_mounts_note_busy("/");
    rp_mounts_note_busy(own->plan->config->spool);
    return &keeper;
}

int rp_own_files_open_perf_map(struct rp_observer *own, struct rp_perf_map_place *place)
{
    rp_perf_map_path(place->path, sizeof place->path, own->target->process_id);
    place->user = (uint32_t)rp_syscall(SYS_geteuid);
    int fd = rp_file_open_plain(AT_FDCWD, place->path, &place->status);
    bool is_busy = fd >= 0 && rp_mount_is_busy(fd);
    place->may_hold = is_busy && rp_mount_is_local(fd);
    place->is_private = !is_busy || has_changed_root();
    return fd;
}
