#include "sampler/linux/remote/elf_section.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define MAX_SECTIONS 1024
#define MAX_NAME 32

static bool find_header(struct rp_memory *file, const char *name, Elf64_Shdr *found)
{
    Elf64_Ehdr elf;
    Elf64_Shdr names;
    if (!rp_memory_read_all(file, 0, &elf, sizeof elf) ||
        !rp_memory_read_all(file, elf.e_shoff + elf.e_shstrndx * sizeof names, &names,
                            sizeof names))
        return false;
    for (size_t i = 0; i < RP_MIN(elf.e_shnum, MAX_SECTIONS); i++) {
        char text[MAX_NAME] = "";
        if (!rp_memory_read_all(file, elf.e_shoff + i * sizeof *found, found, sizeof *found))
            return false;
        rp_memory_read(file, names.sh_offset + found->sh_name, text, sizeof text - 1);
        if (strcmp(text, name) == 0)
            return found->sh_type != SHT_NOBITS;
    }
    return false;
}

static struct rp_section allocate(uint64_t address, uint64_t size)
{
    uint8_t *bytes = size <= RP_MAX_SECTION_SIZE ? calloc(size + 1, 1) : NULL;
    return (struct rp_section){address, bytes ? size : 0, bytes};
}

static struct rp_section unpack(const struct rp_section *packed)
{
    Elf64_Chdr header;
    if (rp_section_read(packed, packed->address, &header, sizeof header) != sizeof header ||
        header.ch_type != ELFCOMPRESS_ZLIB)
        return (struct rp_section){0};
    struct rp_section section = allocate(packed->address, header.ch_size);
    uLongf size = section.size;
    bool is_whole = size > 0 && uncompress(section.bytes, &size, packed->bytes + sizeof header,
                                           packed->size - sizeof header) == Z_OK;
    section.size = is_whole ? size : 0;
    return section;
}

struct rp_section rp_section_load(struct rp_memory *file, const char *name)
{
    Elf64_Shdr header;
    if (!find_header(file, name, &header))
        return (struct rp_section){0};
    struct rp_section stored = allocate(header.sh_addr, header.sh_size);
    if (stored.size > 0 && !rp_memory_read_all(file, header.sh_offset, stored.bytes, stored.size))
        stored.size = 0;
    if (!(header.sh_flags & SHF_COMPRESSED))
        return stored;
    struct rp_section section = unpack(&stored);
    free(stored.bytes);
    return section;
}

size_t rp_section_read(const struct rp_section *section, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset = address - section->address;
    if (offset >= section->size)
        return 0;
    size = RP_MIN(size, section->size - offset);
    memcpy(bytes, section->bytes + offset, size);
    return size;
}
