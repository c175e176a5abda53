#include "sampler/linux/elf_image.h"

#include <string.h>
#include <sys/auxv.h>

#include "arch.h"
#include "base/macros.h"

#define MAX_NOTE_BYTES 1024
#define NT_GO_BUILD_ID 4

/* Without `memory`, the address is in this process and known to be mapped. */
static bool read_bytes(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    if (memory)
        return rp_memory_read_all(memory, address, bytes, size);
    rp_arch_copy(bytes, (const void *)address, size);
    return true;
}

static void read_notes(struct rp_memory *memory, const Elf64_Phdr *segment,
                       struct rp_elf_image *image)
{
    uint8_t notes[MAX_NOTE_BYTES] = {0};
    uint64_t address = image->bias + segment->p_vaddr, mask = segment->p_align == 8 ? 7 : 3;
    size_t size = RP_MIN(segment->p_memsz, sizeof notes);
    if (!read_bytes(memory, address, notes, size))
        return;
    Elf64_Nhdr note;
    for (uint64_t at = 0; at + sizeof note + 4 <= size;) {
        memcpy(&note, notes + at, sizeof note);
        const uint8_t *name = notes + at + sizeof note;
        uint64_t contents = (at + sizeof note + note.n_namesz + mask) & ~mask;
        if (note.n_type == NT_GNU_BUILD_ID && memcmp(name, "GNU", 4) == 0 &&
            note.n_descsz <= RP_MAX_BUILD_ID) {
            image->build_id_address = address + contents;
            image->build_id_size = note.n_descsz;
        }
        image->is_go |= note.n_type == NT_GO_BUILD_ID && memcmp(name, "Go", 3) == 0;
        at = (contents + note.n_descsz + mask) & ~mask;
    }
}

bool rp_elf_image_describe(struct rp_memory *memory, const Elf64_Phdr *headers, size_t count,
                           struct rp_elf_image *image)
{
    const uint64_t page_mask = 4095;
    for (const Elf64_Phdr *segment = headers; segment < headers + count; segment++) {
        uint64_t address = image->bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && image->header == 0)
            image->header = address - segment->p_offset;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            if (image->limit == 0) {
                image->start = address & ~page_mask;
                image->file_offset = segment->p_offset & ~page_mask;
            }
            image->limit = (address + segment->p_memsz + page_mask) & ~page_mask;
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            image->eh_frame_hdr = address;
        } else if (segment->p_type == PT_DYNAMIC) {
            image->dynamic = address;
        } else if (segment->p_type == PT_NOTE && segment->p_vaddr != 0) {
            read_notes(memory, segment, image);
        }
    }
    return image->start < image->limit;
}

bool rp_elf_image_of_library(struct rp_memory *memory, uint64_t bias, struct rp_elf_image *image)
{
    Elf64_Ehdr file;
    Elf64_Phdr headers[RP_MAX_SEGMENTS];
    *image = (struct rp_elf_image){.bias = bias};
    if (!rp_memory_read_all(memory, bias, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    size_t count = RP_MIN(file.e_phnum, RP_MAX_SEGMENTS);
    image->entry = bias + file.e_entry;
    return rp_memory_read_all(memory, bias + file.e_phoff, headers, count * sizeof *headers) &&
           rp_elf_image_describe(memory, headers, count, image);
}

bool rp_elf_image_of_executable(struct rp_memory *memory, uint64_t headers, size_t header_count,
                                struct rp_elf_image *image)
{
    Elf64_Phdr copy[RP_MAX_SEGMENTS] = {0};
    size_t count = RP_MIN(header_count, RP_MAX_SEGMENTS);
    *image = (struct rp_elf_image){0};
    if (!read_bytes(memory, headers, copy, count * sizeof *copy))
        return false;
    for (size_t i = 0; i < count; i++)
        if (copy[i].p_type == PT_PHDR)
            image->bias = headers - copy[i].p_vaddr;
    return rp_elf_image_describe(memory, copy, count, image);
}

bool rp_elf_image_of_self(struct rp_elf_image *image)
{
    return rp_elf_image_of_executable(NULL, getauxval(AT_PHDR), getauxval(AT_PHNUM), image);
}
