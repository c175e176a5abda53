#include "exporter/symbolizer/elf_stubs.h"

#include <stdlib.h>
#include <string.h>

#include "base/a64.h"

/* Each slot of the global offset table, with the relocation that fills it as its value. */
struct slots {
    Elf *elf;
    struct rp_symbols *symbols;
    rp_ranges ranges;
    Elf_Scn *relocations[2];
};

static bool is_indirect(uint64_t type)
{
    return type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE;
}

static void list_slots(struct slots *slots, size_t section)
{
    Elf_Data *entries = elf_getdata(slots->relocations[section], NULL);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        struct rp_range slot = {entry.r_offset, entry.r_offset + 1, (uint64_t)i << 1 | section, 0};
        if (is_indirect(type) || type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
            type == R_AARCH64_JUMP_SLOT)
            slots->symbols->names.failed |= !rp_array_push(&slots->ranges, slot);
    }
}

static void append_target(const struct slots *slots, uint64_t slot, struct rp_buffer *name)
{
    const struct rp_range *found = rp_ranges_find(&slots->ranges, slot);
    Elf_Scn *relocations = found ? slots->relocations[found->value & 1] : NULL;
    GElf_Shdr header, table_header;
    GElf_Rela entry;
    if (!found || !gelf_getshdr(relocations, &header) ||
        !gelf_getrela(elf_getdata(relocations, NULL), (int)(found->value >> 1), &entry))
        return;
    if (is_indirect(GELF_R_TYPE(entry.r_info))) {
        uint64_t resolver = (uint64_t)entry.r_addend;
        const struct rp_range *symbol = rp_symbols_find(slots->symbols, resolver, resolver);
        if (symbol)
            rp_symbols_append_name(slots->symbols, symbol, NULL, name);
        return;
    }
    Elf_Scn *table = elf_getscn(slots->elf, header.sh_link);
    GElf_Sym target;
    const char *text =
        gelf_getshdr(table, &table_header) &&
                gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(entry.r_info), &target)
            ? elf_strptr(slots->elf, table_header.sh_link, target.st_name)
            : NULL;
    if (text)
        rp_buffer_append(name, text, strcspn(text, "@"));
}

static void add_stub(const struct slots *slots, uint64_t slot, uint64_t address, size_t size)
{
    struct rp_buffer name = {0};
    append_target(slots, slot, &name);
    slots->symbols->names.failed |= name.failed;
    if (name.size > 0)
        rp_symbols_add_stub(slots->symbols, name.data, address, size);
    rp_buffer_free(&name);
}

/* Returns the slot of a stub, `jmp *slot(%rip)` perhaps after endbr64 and a prefix, or 0. */
static uint64_t stub_slot(const char *code, size_t size, uint64_t address)
{
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == '\xf2';
    int32_t distance;
    if (at + 6 > size || memcmp(code + at, "\xff\x25", 2) != 0)
        return 0;
    memcpy(&distance, code + at + 2, sizeof distance);
    return address + at + 6 + (uint64_t)(int64_t)distance;
}

static void add_x86_64_stubs(const struct slots *slots, const GElf_Shdr *header,
                             const Elf_Data *code)
{
    size_t size = header->sh_entsize == 8 ? 8 : 16;
    for (size_t at = 0; at + size <= code->d_size; at += size) {
        uint64_t address = header->sh_addr + at;
        add_stub(slots, stub_slot((const char *)code->d_buf + at, size, address), address, size);
    }
}

/* Their length depends on the branch protection, so each is taken to end at its jump. */
static void add_arm64_stubs(const struct slots *slots, const GElf_Shdr *header,
                            const Elf_Data *code)
{
    for (size_t at = 0, count; at < code->d_size; at += count * RP_A64_SIZE) {
        uint32_t stub[RP_A64_LONGEST_STUB] = {0};
        memcpy(stub, (const char *)code->d_buf + at, RP_MIN(sizeof stub, code->d_size - at));
        uint64_t slot = rp_a64_stub_slot(stub, header->sh_addr + at);
        for (count = 1; slot && !rp_a64_is_indirect_jump(stub[count - 1]);)
            count++;
        if (slot)
            add_stub(slots, slot, header->sh_addr + at, count * RP_A64_SIZE);
    }
}

void rp_elf_add_stubs(struct rp_symbols *symbols, Elf *elf)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    GElf_Ehdr file;
    if (!gelf_getehdr(elf, &file) || (file.e_machine != EM_X86_64 && file.e_machine != EM_AARCH64))
        return;
    struct slots slots = {
        elf, symbols,
        .relocations = {rp_elf_section(elf, ".rela.plt"), rp_elf_section(elf, ".rela.dyn")}};
    for (size_t i = 0; i < RP_COUNT(slots.relocations); i++)
        list_slots(&slots, i);
    rp_ranges_sort(&slots.ranges);
    for (size_t i = 0; i < RP_COUNT(sections); i++) {
        Elf_Scn *section = rp_elf_section(elf, sections[i]);
        Elf_Data *code = elf_getdata(section, NULL);
        GElf_Shdr header;
        if (code && code->d_buf && gelf_getshdr(section, &header))
            (file.e_machine == EM_AARCH64 ? add_arm64_stubs : add_x86_64_stubs)(&slots, &header,
                                                                                code);
    }
    rp_ranges_sort(&symbols->stubs);
    free(slots.ranges.items);
}
