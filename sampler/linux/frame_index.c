#include "sampler/linux/frame_index.h"

#include <elf.h>
#include <string.h>

#include "sampler/linux/go_frames.h"
#include "sampler/unwind/cfi.h"
#include "sampler/unwind/reader.h"

#define MAX_FUNCTIONS (512 * RP_KIB)
#define DEBUG_CIE_ID UINT32_MAX
#define CFA_UNDEFINED 7
#define EH_UDATA4 3

/* Of a CIE or an FDE. */
struct head {
    uint32_t size, id;
};

struct debug_fde {
    struct head head;
    uint64_t start, size;
};

struct header {
    uint8_t version, frame_encoding, count_encoding, table_encoding;
    uint32_t frames, count;
};

/* Both count from the header. */
struct row {
    int32_t start, fde;
};

struct builder {
    struct rp_memory memory; /* first: reads `section` */
    struct rp_section section;
    uint64_t address;
    struct row *rows;
    size_t count, capacity;
};

static size_t read_section(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    return rp_section_read(&((struct builder *)memory)->section, address, bytes, size);
}

/* Returns the whole size of the entry at `offset`, or 0 if there is none. */
static size_t entry_at(const struct rp_section *section, size_t offset, struct head *head)
{
    if (section->size - offset < sizeof *head)
        return 0;
    memcpy(head, section->bytes + offset, sizeof *head);
    size_t size = sizeof head->size + head->size;
    return size >= sizeof *head && size <= section->size - offset ? size : 0;
}

static size_t count_entries(const struct rp_section *section)
{
    struct head head;
    size_t count = 0;
    for (size_t at = 0, size; (size = entry_at(section, at, &head)); at += size)
        count++;
    return count;
}

static void add_rows(struct builder *builder, struct rp_section section)
{
    builder->section = section;
    struct head head;
    for (size_t at = 0, size, seen = 0;
         seen < MAX_FUNCTIONS && builder->count < builder->capacity &&
         (size = entry_at(&section, at, &head));
         at += size, seen++) {
        uint64_t fde = section.address + at;
        /* A linker leaves the rules of a function that it discards at address 0. */
        uint64_t start = head.id ? rp_cfi_function_start(&builder->memory, fde) : 0;
        struct row row = {(int32_t)(start - builder->address), (int32_t)(fde - builder->address)};
        if (start != 0 && builder->address + (uint64_t)row.start == start &&
            builder->address + (uint64_t)row.fde == fde)
            builder->rows[builder->count++] = row;
    }
}

/* Version 4 only adds the sizes of an address and a segment, after an empty augmentation. */
static void convert_cie(uint8_t *fields, size_t size)
{
    if (size < 4 || memcmp(fields, "\4\0\10\0", 4) != 0)
        return;
    fields[0] = 3;
    memmove(fields + 2, fields + 4, size - 4);
    memset(fields + size - 2, 0, 2);
}

static void correct_go_fde(uint8_t *entry, size_t size, const struct rp_go_frames *go,
                           uint16_t machine)
{
    struct debug_fde fde;
    if (size < sizeof fde + 2)
        return;
    memcpy(&fde, entry, sizeof fde);
    enum rp_go_frame kind = rp_go_frame_at(go, fde.start);
    if (kind == RP_GO_ORDINARY)
        return;
    /* The unwinder takes a function's start, which no call precedes, for a planted root. */
    uint64_t skipped = kind != RP_GO_EXIT ? 0 : machine == EM_AARCH64 ? 4 : 1;
    fde.start += skipped;
    fde.size = kind == RP_GO_MOVES_SP ? 0 : fde.size - skipped;
    memset(entry, 0, size);
    memcpy(entry, &fde, sizeof fde);
    entry[sizeof fde] = CFA_UNDEFINED;
    entry[sizeof fde + 1] = machine == EM_AARCH64 ? 30 : 16; /* the return address */
}

/* The two forms differ in how a CIE is marked, and in how an FDE points to it. */
static void convert(struct rp_section *frames, struct rp_memory *file,
                    const struct rp_section_ops *ops)
{
    Elf64_Ehdr elf;
    struct rp_go_frames go = rp_go_frames_find(file, ops);
    /* Uncorrected, Go's rules would make callers out of what lies above a switch of stacks. */
    if (!rp_memory_read_all(file, 0, &elf, sizeof elf) || (go.is_go && go.count == 0))
        rp_section_free(ops, frames);
    struct head head;
    for (size_t at = 0, size; (size = entry_at(frames, at, &head)); at += size) {
        uint8_t *entry = frames->bytes + at;
        if (head.id == DEBUG_CIE_ID)
            convert_cie(entry + sizeof head, size - sizeof head);
        else
            correct_go_fde(entry, size, &go, elf.e_machine);
        head.id = head.id == DEBUG_CIE_ID ? 0 : (uint32_t)(at + sizeof head.size) - head.id;
        memcpy(entry, &head, sizeof head);
    }
}

static void sift_down(struct row *rows, size_t at, size_t count)
{
    struct row row = rows[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && rows[child + 1].start > rows[child].start;
        if (rows[child].start <= row.start)
            break;
        rows[at] = rows[child];
    }
    rows[at] = row;
}

/* A heapsort, since qsort calls malloc. */
static void sort(struct row *rows, size_t count)
{
    for (size_t at = count / 2; at-- > 0;)
        sift_down(rows, at, count);
    while (count-- > 1) {
        struct row last = rows[count];
        rows[count] = rows[0];
        rows[0] = last;
        sift_down(rows, 0, count);
    }
}

/* Returns how many functions the header lists. */
static size_t fill_header(struct rp_frame_index *index, struct rp_section eh_frame, size_t capacity)
{
    struct header *header = (struct header *)index->header.bytes;
    struct builder builder = {.memory.read = read_section,
                              .address = index->header.address,
                              .rows = (struct row *)(header + 1),
                              .capacity = capacity};
    add_rows(&builder, eh_frame);
    add_rows(&builder, index->frames);
    sort(builder.rows, builder.count);
    *header = (struct header){.version = 1,
                              .frame_encoding = EH_UDATA4,
                              .count_encoding = EH_UDATA4,
                              .table_encoding = RP_EH_DATAREL | RP_EH_SDATA4,
                              .count = (uint32_t)builder.count};
    return builder.count;
}

struct rp_frame_index rp_frame_index_build(struct rp_memory *file, const struct rp_section_ops *ops,
                                           uint64_t address, bool with_eh_frame)
{
    struct rp_frame_index index = {.frames = rp_section_load(file, ops, ".debug_frame"),
                                   .ops = ops};
    index.frames.address = address + sizeof(struct header) + MAX_FUNCTIONS * sizeof(struct row);
    if (index.frames.size > 0)
        convert(&index.frames, file, ops);
    struct rp_section eh_frame =
        with_eh_frame ? rp_section_load(file, ops, ".eh_frame") : (struct rp_section){0};
    size_t entries = count_entries(&eh_frame) + count_entries(&index.frames);
    size_t capacity = RP_MIN(entries, MAX_FUNCTIONS);
    if (capacity > 0)
        index.header =
            rp_section_new(ops, address, sizeof(struct header) + capacity * sizeof(struct row));
    if (index.header.size == 0 || fill_header(&index, eh_frame, capacity) == 0)
        rp_frame_index_free(&index);
    rp_section_free(ops, &eh_frame);
    return index;
}

void rp_frame_index_free(struct rp_frame_index *index)
{
    rp_section_free(index->ops, &index->header);
    rp_section_free(index->ops, &index->frames);
}

size_t rp_frame_index_read(const struct rp_frame_index *index, uint64_t address, void *bytes,
                           size_t size)
{
    size_t got = rp_section_read(&index->header, address, bytes, size);
    return got > 0 ? got : rp_section_read(&index->frames, address, bytes, size);
}
