#include "sampler/linux/elf_image.h"

#include <string.h>
#include <sys/auxv.h>

#include "arch.h"
#include "base/macros.h"

#define MAX_NOTE_BYTES 1024
#define NT_GO_BUILD_ID 4
#define SEARCHED_ENTRY_SIZE 1536 /* more than any loader's record of a file */
#define MAX_IMAGE_SIZE (UINT64_C(1) << 36)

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
        if (segment->p_type == PT_LOAD && segment->p_filesz != 0)
            image->last_segment = address;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            uint64_t start = address & ~page_mask;
            if (image->limit == 0) {
                image->start = start;
                image->file_offset = segment->p_offset & ~page_mask;
            } else if (start > image->limit &&
                       start - image->limit > image->gap_limit - image->gap_start) {
                image->gap_start = image->limit;
                image->gap_limit = start;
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

bool rp_elf_image_of_library(struct rp_memory *memory, uint64_t header, struct rp_elf_image *image)
{
    Elf64_Ehdr file;
    Elf64_Phdr headers[RP_MAX_SEGMENTS];
    *image = (struct rp_elf_image){0};
    if (!rp_memory_read_all(memory, header, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    size_t count = RP_MIN(file.e_phnum, RP_MAX_SEGMENTS);
    if (!rp_memory_read_all(memory, header + file.e_phoff, headers, count * sizeof *headers))
        return false;
    for (size_t i = count; i-- > 0;)
        if (headers[i].p_type == PT_LOAD)
            image->bias = header - (headers[i].p_vaddr - headers[i].p_offset);
    image->entry = image->bias + file.e_entry;
    return rp_elf_image_describe(memory, headers, count, image);
}

static uint64_t number_at(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

/* One field, since a copy of the whole struct would be too much for a signal handler's stack. */
#define FIELD(type, bytes, field)                                                                  \
    number_at((bytes) + offsetof(type, field), sizeof((type *)0)->field)

/* patchelf may have moved the program headers far off. Only the usual place is trusted then. */
static bool is_header_of(const struct rp_listed_file *file, uint64_t address,
                         const uint8_t head[RP_ELF_HEAD_SIZE])
{
    if (memcmp(head, ELFMAG, SELFMAG) != 0)
        return false;
    uint64_t at = FIELD(Elf64_Ehdr, head, e_phoff);
    bool has_met_load = false;
    for (uint64_t left = FIELD(Elf64_Ehdr, head, e_phnum);
         left > 0 && at <= RP_ELF_HEAD_SIZE - sizeof(Elf64_Phdr);
         left--, at += sizeof(Elf64_Phdr)) {
        uint64_t type = FIELD(Elf64_Phdr, head + at, p_type);
        uint64_t start = file->bias + FIELD(Elf64_Phdr, head + at, p_vaddr);
        if (type == PT_LOAD && !has_met_load &&
            start - FIELD(Elf64_Phdr, head + at, p_offset) != address)
            return false;
        has_met_load |= type == PT_LOAD;
        if (type == PT_DYNAMIC && file->dynamic != 0 && start != file->dynamic)
            return false;
    }
    return has_met_load || address == file->bias;
}

/*
 * A file that was linked at an address other than 0 does not begin at its bias. Every loader keeps
 * the true start in the private part of its entry, so each word there that could be it is tried.
 */
uint64_t rp_elf_image_find_header(struct rp_memory *memory, const struct rp_listed_file *file,
                                  uint8_t head[RP_ELF_HEAD_SIZE])
{
    if (file->bias != 0 && rp_memory_read_all(memory, file->bias, head, RP_ELF_HEAD_SIZE) &&
        is_header_of(file, file->bias, head))
        return file->bias;
    uint64_t words[4] = {0};
    for (size_t at = 0; at < SEARCHED_ENTRY_SIZE; at += sizeof words) {
        size_t count =
            rp_memory_read(memory, file->entry + at, words, sizeof words) / sizeof *words;
        for (size_t i = 0; i < count; i++)
            if (words[i] != 0 && words[i] % 4096 == 0 && words[i] != file->bias &&
                file->dynamic - words[i] < MAX_IMAGE_SIZE &&
                rp_memory_read_all(memory, words[i], head, RP_ELF_HEAD_SIZE) &&
                is_header_of(file, words[i], head))
                return words[i];
        if (count < RP_COUNT(words))
            break;
    }
    return 0;
}

bool rp_elf_image_of_executable(struct rp_memory *memory, uint64_t headers, size_t header_count,
                                struct rp_elf_image *image)
{
    Elf64_Phdr copy[RP_MAX_SEGMENTS] = {0};
    size_t count = RP_MIN(header_count, RP_MAX_SEGMENTS);
    *image = (struct rp_elf_image){0};
    if (!read_bytes(memory, headers, copy, count * sizeof *copy))
        return false;
    /* A static PIE has no PT_PHDR. It is linked at 0, with these headers in its first page. */
    if (copy[0].p_type == PT_LOAD && copy[0].p_vaddr == 0)
        image->bias = headers & ~UINT64_C(4095);
    for (size_t i = 0; i < count; i++)
        if (copy[i].p_type == PT_PHDR)
            image->bias = headers - copy[i].p_vaddr;
    return rp_elf_image_describe(memory, copy, count, image);
}

bool rp_elf_image_of_self(struct rp_elf_image *image)
{
    return rp_elf_image_of_executable(NULL, getauxval(AT_PHDR), getauxval(AT_PHNUM), image);
}
