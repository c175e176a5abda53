#include "exporter/symbolizer/elf_file.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

static bool has_build_id(Elf *elf, const char *build_id)
{
    const void *bytes = NULL;
    char hex[RP_BUILD_ID_SIZE];
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    rp_format_build_id(bytes, size, hex);
    return strcmp(hex, build_id) == 0;
}

bool rp_elf_file_adopt(struct rp_elf_file *file, int fd, const char *build_id)
{
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf_kind(elf) == ELF_K_ELF && (!*build_id || has_build_id(elf, build_id))) {
        *file = (struct rp_elf_file){.elf = elf, .fd = fd};
        return true;
    }
    elf_end(elf);
    close(fd);
    return false;
}

/* `module` is what the file must be. A privileged reader may be sent anywhere by a host's link. */
static bool open_if_same(struct rp_elf_file *file, const char *path,
                         const struct rp_module_record *module)
{
    struct stat status;
    int fd = path && *path ? rp_open_regular_file(path, &status) : -1;
    if (fd < 0)
        return false;
    uint64_t modified_ns =
        (uint64_t)status.st_mtim.tv_sec * RP_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    if ((module->inode != 0 &&
         (status.st_ino != module->inode || status.st_dev != module->device)) ||
        (!*module->build_id && ((uint64_t)status.st_size != module->file_size ||
                                modified_ns != module->file_modified_epoch_ns))) {
        close(fd);
        return false;
    }
    return rp_elf_file_adopt(file, fd, module->build_id);
}

/* Every process on one kernel has the same vDSO, so ours can stand in for the host's. */
static bool open_own_vdso(struct rp_elf_file *file, const char *build_id)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-int-to-ptr)
    if (!header || !*build_id)
        return false;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    void *image = malloc(size);
    if (!image)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(memcpy(image, header, size), size);
    *file = (struct rp_elf_file){elf, -1, image};
    if (!elf || !has_build_id(elf, build_id))
        rp_elf_file_close(file);
    return file->elf != NULL;
}

bool rp_elf_file_open_module(struct rp_elf_file *file, const struct rp_module_record *module,
                             uint64_t process_id)
{
    if (strcmp(module->path, "[vdso]") == 0)
        return open_own_vdso(file, module->build_id);
    if (open_if_same(file, module->held_path, module) ||
        open_if_same(file, module->real_path, module) || open_if_same(file, module->path, module))
        return true;
    /* While the process lives, /proc reaches into its container and keeps its deleted files. */
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/root/%s", process_id, module->path);
    if (open_if_same(file, path, module))
        return true;
    uint64_t page_mask = (uint64_t)sysconf(_SC_PAGESIZE) - 1;
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/map_files/%" PRIx64 "-%" PRIx64, process_id,
             module->start & ~page_mask, (module->limit + page_mask) & ~page_mask);
    if (open_if_same(file, path, module))
        return true;
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/exe", process_id);
    return open_if_same(file, path, module);
}

bool rp_elf_file_open_embedded(struct rp_elf_file *file, Elf *code)
{
    Elf_Data *data = elf_rawdata(rp_elf_section(code, ".gnu_debugdata"), NULL);
    int fd = data ? memfd_create("minidebuginfo", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    Elf *elf = rp_file_write_all(fd, data->d_buf, data->d_size) == 0 ? dwelf_elf_begin(fd) : NULL;
    if (elf)
        *file = (struct rp_elf_file){.elf = elf, .fd = fd};
    else
        close(fd);
    return elf != NULL;
}

void rp_elf_file_detach(struct rp_elf_file *file)
{
    if (!file->elf || file->fd < 0)
        return;
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(file->fd);
    file->fd = -1;
}

void rp_elf_file_close(struct rp_elf_file *file)
{
    rp_elf_file_detach(file);
    elf_end(file->elf);
    free(file->image);
    *file = (struct rp_elf_file){0};
}

Elf_Scn *rp_elf_section(Elf *elf, const char *name)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(elf, names, header.sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}
