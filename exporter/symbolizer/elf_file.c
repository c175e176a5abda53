#include "exporter/symbolizer/elf_file.h"

#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <link.h>
#include <lzma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define MAX_PACKING_RATIO 32
#define MAX_EMBEDDED_SIZE (256 * RP_MIB)
#define COMPRESS_ZSTD 2 /* older headers lack it */

bool rp_elf_build_id(Elf *elf, char build_id[RP_BUILD_ID_SIZE])
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    rp_format_build_id(bytes, size, build_id);
    return *build_id;
}

static bool has_build_id(Elf *elf, const char *build_id)
{
    char own[RP_BUILD_ID_SIZE];
    return rp_elf_build_id(elf, own) && strcmp(own, build_id) == 0;
}

bool rp_elf_file_open(struct rp_elf_file *file, const char *path, const char *build_id)
{
    struct stat status;
    int fd = rp_open_regular_file(path, &status);
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool is_right = elf_kind(elf) == ELF_K_ELF && (!*build_id || has_build_id(elf, build_id));
    char *copy = is_right ? strdup(path) : NULL;
    if (copy) {
        *file = (struct rp_elf_file){.elf = elf, .fd = fd, .path = copy};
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
    if (!path || !*path || !rp_elf_file_open(file, path, module->build_id))
        return false;
    if (fstat(file->fd, &status) != 0 ||
        (module->inode != 0 &&
         (status.st_ino != module->inode || status.st_dev != module->device)) ||
        (!*module->build_id && ((uint64_t)status.st_size != module->file_size ||
                                rp_modified_epoch_ns(&status) != module->file_modified_epoch_ns)))
        rp_elf_file_close(file);
    return file->elf != NULL;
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
    *file = (struct rp_elf_file){.elf = elf, .fd = -1, .image = image};
    if (elf && has_build_id(elf, build_id))
        return true;
    rp_elf_file_close(file);
    return false;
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
    if (!data || !data->d_buf)
        return false;
    size_t capacity = RP_MIN(RP_MIB + MAX_PACKING_RATIO * data->d_size, MAX_EMBEDDED_SIZE),
           used = 0, size = 0;
    uint64_t max_memory = MAX_EMBEDDED_SIZE;
    *file = (struct rp_elf_file){.fd = -1, .image = malloc(capacity)};
    if (file->image &&
        lzma_stream_buffer_decode(&max_memory, 0, NULL, data->d_buf, &used, data->d_size,
                                  file->image, &size, capacity) == LZMA_OK)
        file->elf = elf_memory(file->image, size);
    if (!file->elf)
        rp_elf_file_close(file);
    return file->elf != NULL;
}

void rp_elf_file_close(struct rp_elf_file *file)
{
    elf_end(file->elf);
    if (file->elf && file->fd >= 0)
        close(file->fd);
    free(file->path);
    free(file->image);
    memset(file, 0, sizeof *file);
}

struct rp_lazy_file *rp_elf_file_lazily(struct rp_elf_file *file, struct rp_lazy_files *files)
{
    if (!file->lazy)
        file->lazy = rp_lazy_file_add(files, file->fd, file->path);
    return file->lazy;
}

/* libelf would read all of a section to find its header. */
static const char *find_packing(const struct rp_elf_file *file, struct rp_stored_section *stored)
{
    Elf64_Chdr header;
    if (stored->stored_size < sizeof header ||
        pread(file->fd, &header, sizeof header, (off_t)stored->offset) != sizeof header)
        return "is cut short";
    if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != COMPRESS_ZSTD)
        return "is compressed in another way than zlib or zstd, which rumprof cannot read";
    *stored = (struct rp_stored_section){
        stored->offset + sizeof header, stored->stored_size - sizeof header, header.ch_size,
        header.ch_type == ELFCOMPRESS_ZLIB ? RP_PACKING_ZLIB : RP_PACKING_ZSTD};
    return NULL;
}

const char *rp_elf_file_add_dwarf(struct rp_elf_file *file, struct rp_lazy_files *files,
                                  struct rp_dwarf_sections *sections, bool is_split)
{
    const char *kind = elf_getident(file->elf, NULL), *problem = NULL;
    size_t names;
    if (!kind || kind[EI_CLASS] != ELFCLASS64 || kind[EI_DATA] != ELFDATA2LSB ||
        elf_getshdrstrndx(file->elf, &names) < 0)
        return "is for a 32-bit or big-endian CPU, which rumprof cannot read";
    for (Elf_Scn *section = NULL; !problem && (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS
                               ? elf_strptr(file->elf, names, header.sh_name)
                               : NULL;
        if (!name || !strstr(name, "debug_"))
            continue;
        struct rp_stored_section stored = {header.sh_offset, header.sh_size, header.sh_size,
                                           RP_PACKING_NONE};
        if (!(header.sh_flags & SHF_COMPRESSED) || !(problem = find_packing(file, &stored)))
            rp_dwarf_sections_add(sections, rp_elf_file_lazily(file, files), name, stored,
                                  is_split);
    }
    return problem;
}

bool rp_elf_has_dwarf(Elf *elf)
{
    return rp_elf_section(elf, ".debug_info") || rp_elf_section(elf, ".zdebug_info");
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
