/*
 * Lists the loaded files for the observer. That happens in the signal handler, without the loader's
 * lock, so whatever dlclose could take away is read with a call that cannot fault.
 */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include "base/format.h"
#include "base/linux/syscall.h"
#include "base/random.h"
#include "sampler/linux/elf_image.h"
#include "sampler/linux/libc.h"
#include "sdk/stub/stub.h"

#define MAX_MODULES 8192
#define MAX_REMEMBERED 1024

static struct rp_module_event executable;
static const struct r_debug *loader;
static const struct link_map *last_permanent;
static uint64_t vdso_base;
/* Of the permanent libraries that were not linked at 0. */
static uint64_t lowest_link_address = UINT64_MAX;
/* Where the loader's counts are not known, as under musl, whose list only grows. */
static const struct link_map *_Atomic last_counted;
static _Atomic uint64_t counted;

/* Only the thread that is listing uses these, since its stack may have little room. */
static struct rp_module_event module;
static struct {
    uint64_t name, generation;
} remembered[MAX_REMEMBERED];

static size_t size_of(const struct rp_module_event *event)
{
    return offsetof(struct rp_module_event, path) + strlen(event->path) + 1;
}

static void take_hash(struct rp_module_event *event)
{
    uint64_t hash = 0, word;
    for (size_t at = 0; at < sizeof event->header; at += sizeof word) {
        memcpy(&word, event->header + at, sizeof word);
        hash = rp_mix64(hash + word);
    }
    for (const char *at = event->path; *at; at++)
        hash = rp_mix64(hash + (unsigned char)*at);
    event->hash = hash;
}

static void find_loader(const ElfW(Dyn) * entry)
{
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG)
            loader = (const struct r_debug *)entry->d_un.d_ptr;
}

/* The executable comes first. */
static int describe_executable(struct dl_phdr_info *file, size_t size, void *is_go)
{
    (void)size;
    executable.bias = file->dlpi_addr;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        const void *start = (const void *)(file->dlpi_addr + part->p_vaddr);
        struct rp_elf_image image;
        if (part->p_type == PT_LOAD && part->p_offset == 0 && (part->p_flags & PF_R))
            rp_arch_copy(executable.header, start, sizeof executable.header);
        else if (part->p_type == PT_DYNAMIC)
            find_loader(start);
        else if (part->p_type == PT_PHDR)
            *(bool *)is_go =
                rp_elf_image_of_executable(NULL, (uint64_t)start, file->dlpi_phnum, &image) &&
                image.is_go;
    }
    return 1;
}

static int note_link_address(struct dl_phdr_info *file, size_t size, void *count)
{
    (void)size;
    const ElfW(Phdr) *part = file->dlpi_phdr, *end = part + file->dlpi_phnum;
    while (part < end && part->p_type != PT_LOAD)
        part++;
    if (++*(size_t *)count > 1 && part < end && part->p_vaddr != 0)
        lowest_link_address = RP_MIN(lowest_link_address, part->p_vaddr);
    return 0;
}

bool rp_stub_modules_prepare(void)
{
    bool is_go = false;
    dl_iterate_phdr(describe_executable, &is_go);
    dl_iterate_phdr(note_link_address, &(size_t){0});
    /* Without AT_BASE the loader was run as a program, and is what /proc names. */
    if (getauxval(AT_BASE) == 0 || rp_syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe",
                                              executable.path, sizeof executable.path - 1) <= 0)
        rp_format_text(executable.path, sizeof executable.path, program_invocation_name);
    rp_stub_make_absolute(executable.path, sizeof executable.path);
    take_hash(&executable);
    executable.event = (struct rp_event){sizeof executable, RP_EVENT_MODULE};
    executable.generation = executable.is_permanent = 1;

    vdso_base = getauxval(AT_SYSINFO_EHDR);
    if (!loader)
        loader = (const struct r_debug *)rp_libc_loader_state();
    /* dlopen appends, so whatever precedes the loader itself came with the program. */
    const struct link_map *entry = loader ? loader->r_map : NULL;
    while (entry && entry->l_addr != loader->r_ldbase)
        entry = entry->l_next;
    last_counted = last_permanent = entry;
    return is_go;
}

void rp_stub_describe_executable(struct rp_module_event *event)
{
    memcpy(event, &executable, size_of(&executable));
}

static long read_safely(void *to, const void *from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};
    return rp_syscall(SYS_process_vm_readv, rp_syscall(SYS_gettid), &local, 1, &remote, 1, 0);
}

static const struct link_map *next_of(const struct link_map *entry)
{
    const struct link_map *next = NULL;
    if (entry == last_permanent)
        return *(struct link_map *const volatile *)&entry->l_next;
    read_safely(&next, &entry->l_next, sizeof(void *));
    return next;
}

/* Never 0, and even only while the list is changing. `may_count` is for the thread that lists. */
static uint64_t generation_now(bool may_count)
{
    uint64_t generation = rp_libc_loader_generation();
    if (generation != 0 || !last_counted)
        return generation << 1 | 1;
    /* A dlopen that fails takes its entries out again. */
    for (const struct link_map *next; (next = next_of(last_counted)); last_counted = next) {
        if (!may_count || loader->r_state != RT_CONSISTENT)
            return (counted + 1) << 1;
        counted++;
    }
    return counted << 1 | 1;
}

static size_t read_own_memory(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    (void)memory;
    long got = read_safely(bytes, (const void *)address, size);
    return got > 0 ? (size_t)got : 0;
}

/* `entry` is the loader's at `address`, or a copy. */
static bool read_header(const struct link_map *entry, const void *address, bool is_permanent)
{
    static struct rp_memory memory = {.read = read_own_memory};
    struct rp_listed_file file = {(uint64_t)address, entry->l_addr, (uint64_t)entry->l_ld};
    if (rp_elf_image_find_header(&memory, &file, module.header))
        return true;
    /* If a sandbox refuses the call, only a permanent file that begins at its bias can be read. */
    if (!is_permanent || file.bias == 0 || file.dynamic - file.bias >= lowest_link_address ||
        read_safely(module.header, address, 1) > 0)
        return false;
    rp_arch_copy(module.header, (const void *)file.bias, sizeof module.header);
    return memcmp(module.header, ELFMAG, SELFMAG) == 0;
}

/* False if there is no such file, or no longer. */
static bool read_module(const struct link_map *entry, const void *address, bool is_permanent)
{
    module.bias = entry->l_addr;
    module.is_permanent = is_permanent;
    module.is_loader = module.bias == loader->r_ldbase;
    module.is_vdso = module.bias == vdso_base;
    module.path[0] = '\0';
    if (is_permanent || module.is_vdso) {
        rp_format_text(module.path, sizeof module.path, module.is_vdso ? "[vdso]" : entry->l_name);
    } else {
        long length = read_safely(module.path, entry->l_name, sizeof module.path - 1);
        module.path[RP_MAX(length, 0)] = '\0';
    }
    if (!read_header(entry, address, is_permanent))
        return false;
    take_hash(&module);
    if (!module.is_vdso)
        rp_stub_make_absolute(module.path, sizeof module.path);
    return true;
}

static bool send_module(struct rp_stub_page *page, size_t size)
{
    struct rp_event *event = rp_stub_make_room(page) ? rp_queue_reserve(size) : NULL;
    if (!event)
        return false;
    module.event = (struct rp_event){event->size, RP_EVENT_MODULE};
    rp_arch_copy(event, &module, size);
    rp_queue_commit(event, size);
    return true;
}

static bool list_permanent(struct rp_stub_page *page)
{
    size_t number = 0;
    for (const struct link_map *entry = loader->r_map; entry != last_permanent; number++) {
        entry = entry->l_next;
        if (number < rp_stub->permanent_count)
            continue;
        if (read_module(entry, entry, true) && !send_module(page, size_of(&module)))
            return false;
        rp_stub->permanent_count++;
    }
    return true;
}

/* A collision in `remembered` only costs a whole event. */
static bool send_changeable(struct rp_stub_page *page, uint64_t last_generation)
{
    uint64_t name = rp_mix64(module.hash + module.bias);
    __typeof__(&remembered[0]) slot = &remembered[name % MAX_REMEMBERED];
    bool is_known =
        slot->name == name && last_generation != 0 && slot->generation == last_generation;
    if (!send_module(page, is_known ? offsetof(struct rp_module_event, header) : size_of(&module)))
        return false;
    slot->name = name;
    slot->generation = module.generation;
    return true;
}

static bool list_changeable(struct rp_stub_page *page, uint64_t last_generation)
{
    static struct link_map entry;
    const struct r_debug *space = loader;
    const struct link_map *next = last_permanent->l_next;
    for (int count = 0; count < MAX_MODULES; count++) {
        if (!next) {
            /* From version 2, the address of the next dlmopen namespace follows. */
            space = space->r_version >= 2 ? *(const struct r_debug *const *)(space + 1) : NULL;
            if (!space)
                break;
            next = space->r_map;
            continue;
        }
        if (read_safely(&entry, next, sizeof entry) != sizeof entry)
            break;
        bool is_read = entry.l_addr != loader->r_ldbase && read_module(&entry, next, false);
        /* What was read after a change must not pass for an earlier sample's. */
        if (generation_now(false) != module.generation ||
            (is_read && !send_changeable(page, last_generation)))
            return false;
        next = entry.l_next;
    }
    return true;
}

uint64_t rp_stub_list_modules(struct rp_stub_page *page)
{
    uint64_t generation = generation_now(false);
    if ((generation == rp_stub->listed_generation && !page->wants_modules) || !last_permanent ||
        atomic_exchange(&rp_stub->is_listing, true))
        return generation;
    if (atomic_exchange(&page->wants_modules, 0))
        rp_stub->permanent_count = rp_stub->last_generation = 0;
    uint64_t last_generation = rp_stub->listed_generation ? rp_stub->last_generation : 0;
    rp_stub->last_generation = module.generation = generation = generation_now(true);
    bool is_whole = list_permanent(page) && list_changeable(page, last_generation);
    rp_stub->listed_generation = is_whole && (generation & 1) ? generation : 0;
    rp_stub->is_listing = false;
    return generation;
}
