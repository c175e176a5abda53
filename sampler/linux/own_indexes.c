#include "sampler/linux/own_indexes.h"

#include <fcntl.h>
#include <string.h>

#include "base/sys.h"
#include "sampler/linux/elf_image.h"
#include "sampler/linux/headroom.h"
#include "sampler/linux/kept_file.h"

#define MAX_BYTES (8 * RP_MIB)
#define COMPARED_BYTES 1024 /* the headers, and the build id after them */

static void *allocate(size_t size)
{
    return size <= MAX_BYTES && rp_headroom_allows(size) ? rp_sys_map(size) : NULL;
}

static const struct rp_section_ops mapped_sections = {allocate, rp_sys_unmap, NULL};

static size_t read_tables(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct rp_own_index *own = (struct rp_own_index *)memory;
    size_t got = rp_frame_index_read(&own->index, address, bytes, size);
    return got > 0 ? got : rp_memory_read(own->process, own->bias + address, bytes, size);
}

/* Where the file's own addresses end, or 0 if it is not the file that is mapped at `bias`. */
static uint64_t end_if_mapped(struct rp_memory *file, struct rp_memory *process, uint64_t bias)
{
    Elf64_Ehdr elf;
    Elf64_Phdr segment;
    uint64_t end = 0;
    if (!rp_memory_read_all(file, 0, &elf, sizeof elf))
        return 0;
    for (size_t i = 0; i < RP_MIN(elf.e_phnum, RP_MAX_SEGMENTS); i++) {
        if (!rp_memory_read_all(file, elf.e_phoff + i * sizeof segment, &segment, sizeof segment))
            return 0;
        if (segment.p_type != PT_LOAD)
            continue;
        uint8_t stored[COMPARED_BYTES], mapped[COMPARED_BYTES];
        size_t size = RP_MIN(segment.p_filesz, sizeof stored);
        if (end == 0 && !(rp_memory_read_all(file, segment.p_offset, stored, size) &&
                          rp_memory_read_all(process, bias + segment.p_vaddr, mapped, size) &&
                          memcmp(stored, mapped, size) == 0))
            return 0;
        end = segment.p_vaddr + segment.p_memsz;
    }
    return end;
}

static struct rp_frame_index build(struct rp_memory *process, const struct rp_module *module)
{
    struct rp_frame_index index = {0};
    struct rp_sys_status status;
    int held = module->kept ? module->kept->bytes.fd : -1;
    struct rp_kept_bytes file = rp_kept_bytes_of(
        held >= 0 ? held : rp_file_open_plain(AT_FDCWD, module->record.path, &status));
    uint64_t end = end_if_mapped(&file.memory, process, module->record.bias);
    if (end != 0)
        index =
            rp_frame_index_build(&file.memory, &mapped_sections, end, module->eh_frame_hdr == 0);
    if (held < 0)
        rp_kept_bytes_free(&file);
    return index;
}

static struct rp_own_index *add(struct rp_own_indexes *indexes, const struct rp_module *module)
{
    if (indexes->count == RP_MAX_OWN_INDEXES)
        return NULL;
    struct rp_frame_index index = build(indexes->process, module);
    size_t size = index.header.size + index.frames.size;
    if (size == 0 || size > MAX_BYTES - indexes->bytes) {
        rp_frame_index_free(&index);
        return NULL;
    }
    indexes->bytes += size;
    indexes->indexes[indexes->count] = (struct rp_own_index){
        {.read = read_tables}, indexes->process, module->record.bias, module->serial, index};
    return &indexes->indexes[indexes->count++];
}

static uint64_t find(struct rp_index_finder *finder, const struct rp_module *module,
                     struct rp_memory **tables)
{
    struct rp_own_indexes *indexes = (struct rp_own_indexes *)finder;
    uint32_t *unindexed =
        &indexes->unindexed_serials[module->serial % RP_COUNT(indexes->unindexed_serials)];
    struct rp_own_index *own = NULL;
    for (size_t i = 0; i < indexes->count; i++)
        if (indexes->indexes[i].module_serial == module->serial)
            own = &indexes->indexes[i];
    if (!own && (*unindexed == module->serial || !(own = add(indexes, module)))) {
        *unindexed = module->serial;
        return 0;
    }
    *tables = &own->tables;
    return own->index.header.address;
}

struct rp_index_finder *rp_own_indexes_start(struct rp_own_indexes *indexes,
                                             struct rp_memory *process)
{
    indexes->finder.find = find;
    indexes->process = process;
    return &indexes->finder;
}

void rp_own_indexes_free(struct rp_own_indexes *indexes)
{
    while (indexes->count > 0)
        rp_frame_index_free(&indexes->indexes[--indexes->count].index);
    indexes->bytes = 0;
}
