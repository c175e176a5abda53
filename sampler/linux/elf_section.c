#include "sampler/linux/elf_section.h"

#include <elf.h>
#include <string.h>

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

struct rp_section rp_section_new(const struct rp_section_ops *ops, uint64_t address, uint64_t size)
{
    uint8_t *bytes = size > 0 && size <= RP_MAX_SECTION_SIZE ? ops->allocate(size + 1) : NULL;
    return (struct rp_section){address, bytes ? size : 0, bytes};
}

void rp_section_free(const struct rp_section_ops *ops, struct rp_section *section)
{
    if (section->bytes)
        ops->release(section->bytes, section->size + 1);
    *section = (struct rp_section){0};
}

static struct rp_section unpack(const struct rp_section_ops *ops, const struct rp_section *packed)
{
    Elf64_Chdr header;
    if (rp_section_read(packed, packed->address, &header, sizeof header) != sizeof header ||
        header.ch_type != ELFCOMPRESS_ZLIB)
        return (struct rp_section){0};
    struct rp_section section = rp_section_new(ops, packed->address, header.ch_size);
    if (section.size > 0 &&
        !ops->inflate(&section, packed->bytes + sizeof header, packed->size - sizeof header))
        rp_section_free(ops, &section);
    return section;
}

struct rp_section rp_section_load(struct rp_memory *file, const struct rp_section_ops *ops,
                                  const char *name)
{
    Elf64_Shdr header;
    if (!find_header(file, name, &header) || (header.sh_flags & SHF_COMPRESSED && !ops->inflate))
        return (struct rp_section){0};
    struct rp_section stored = rp_section_new(ops, header.sh_addr, header.sh_size);
    if (stored.size > 0 && !rp_memory_read_all(file, header.sh_offset, stored.bytes, stored.size))
        rp_section_free(ops, &stored);
    if (!(header.sh_flags & SHF_COMPRESSED))
        return stored;
    struct rp_section section = unpack(ops, &stored);
    rp_section_free(ops, &stored);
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
