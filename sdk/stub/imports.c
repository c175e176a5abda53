/*
 * Another library may wrap a function that the stub imports, and its wrapper need not work before
 * its constructor has run. This finds that out, and so calls no import before it knows.
 */
#include <errno.h>
#include <link.h>
#include <unistd.h>

#include "sdk/preload/wrappers.h"
#include "sdk/stub/stub.h"
#include "sdk/stub/weak.h"

/* Before 2.34, glibc has some of the imports in the last two. */
static const char glibc_files[][16] = {"libc.so.6", "libdl.so.2", "libpthread.so.0"};

struct glibc_code {
    uintptr_t start[RP_COUNT(glibc_files)], end[RP_COUNT(glibc_files)];
};

/* The linker defines these for the stub itself. */
extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const ElfW(Dyn) own_dynamic[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

static bool is_same(const char *left, const char *right)
{
    for (; *left && *left == *right; left++)
        right++;
    return *left == *right;
}

/* In each of these files, the code lies before the dynamic section. */
static void find_glibc(struct glibc_code *code)
{
    for (const struct link_map *file = _r_debug.r_map; file; file = file->l_next) {
        const char *name = file->l_name;
        for (const char *at = name; *at; at++)
            if (*at == '/')
                name = at + 1;
        for (size_t i = 0; i < RP_COUNT(glibc_files); i++) {
            if (file->l_addr != 0 && is_same(name, glibc_files[i])) {
                code->start[i] = file->l_addr;
                code->end[i] = (uintptr_t)file->l_ld;
            }
        }
    }
}

static bool is_in_glibc(const struct glibc_code *code, uintptr_t address)
{
    for (size_t i = 0; i < RP_COUNT(glibc_files); i++)
        if (address >= code->start[i] && address < code->end[i])
            return true;
    return false;
}

/* The executable may hold these. An import that was linked without libc has no type to tell by. */
static bool is_variable(uintptr_t address)
{
    return address == (uintptr_t)&environ || address == (uintptr_t)&_r_debug ||
           address == (uintptr_t)&program_invocation_name ||
           address == (uintptr_t)&program_invocation_short_name;
}

static uintptr_t own_entry(ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = own_dynamic;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_un.d_val;
}

/* The loader may have added the base already. */
static const void *own_table(ElfW(Sxword) tag)
{
    uintptr_t address = own_entry(tag);
    return address < (uintptr_t)own_start ? own_start + address : (const void *)address;
}

/* The stub is bound at load, so each slot holds its final address. */
static bool binds_to_glibc(const struct glibc_code *code, const ElfW(Rela) * slots, size_t size)
{
    const ElfW(Sym) *symbols = own_table(DT_SYMTAB);
    for (size_t i = 0; i < size / sizeof *slots; i++) {
        size_t symbol = ELF64_R_SYM(slots[i].r_info);
        if (symbol == STN_UNDEF || symbols[symbol].st_shndx != SHN_UNDEF)
            continue;
        uintptr_t address = *(const uintptr_t *)((uintptr_t)own_start + slots[i].r_offset);
        if (address != 0 && !is_variable(address) && !is_in_glibc(code, address))
            return false;
    }
    return true;
}

bool rp_stub_calls_only_glibc(void)
{
    /* It is static because clearing it could take a call of memset. */
    static struct glibc_code code;
    if (!&_r_debug)
        return false;
    find_glibc(&code);
    /* A function whose address is taken has its slot in the first table. */
    return binds_to_glibc(&code, own_table(DT_RELA), own_entry(DT_RELASZ)) &&
           binds_to_glibc(&code, own_table(DT_JMPREL), own_entry(DT_PLTRELSZ)) &&
           is_in_glibc(&code, (uintptr_t)RP_NEXT(sigaction));
}
