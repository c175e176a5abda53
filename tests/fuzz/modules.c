/*
 * A made-up process outside, through its address space. The input is a `struct scene` and an ELF
 * file. The process has the scene's `loader` and that file in its memory, and nothing else.
 */
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sampler/linux/remote/address_space.h"
#include "sampler/linux/remote/host_file.h"
#include "sampler/linux/remote/module_file.h"
#include "tests/fuzz/support/harness.h"

#define LOADER_ADDRESS 0x8000
#define FILE_ADDRESS 0x10000
#define MEMORY_SIZE 0x100000
#define TRIED_BYTES 2048
#define TRIED_STEP 24

enum action { ANNOUNCE, RELIST, FIND_LISTED, FIND_NOW, CHANGE, WIPE, DIE, ACTION_COUNT };

struct step {
    uint8_t action, generation, hash, flags;
    uint32_t address;
};

struct scene {
    struct step steps[8];
    Elf64_auxv_t vector[4];
    struct loader {
        struct r_debug state;
        struct link_map entry;
        char name[16];
        Elf64_Phdr segments[2];
        Elf64_Dyn dynamic;
    } loader;
};

static struct rp_remote remote;
static struct rp_observer observer;

static void write_file(const char *name, const void *bytes, size_t size)
{
    int fd = openat(remote.folder, name, O_WRONLY | O_CREAT, 0600);
    REQUIRE(write(fd, bytes, size) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    close(fd);
}

static void set_memory_size(off_t size)
{
    REQUIRE(ftruncate(remote.memory_file, 0) == 0 && ftruncate(remote.memory_file, size) == 0);
}

/* The harness's folder is both its /proc/PID and its root. */
static void make_process(const struct scene *scene, struct rp_bytes file)
{
    static const char maps[] = "10000-20000 r-xp 00000000 00:00 1 /module\n";
    if (!observer.target) {
        observer.target = &remote.target;
        remote.memory_folder = remote.folder = open(fuzz_folder(), O_RDONLY);
        remote.memory_file = memfd_create("memory", 0);
        remote.identity = rp_identity_current();
        REQUIRE(symlinkat(".", remote.folder, "root") == 0);
        write_file("maps", maps, strlen(maps));
    }
    write_file("module", file.data, file.size);
    write_file("auxv", scene->vector, sizeof scene->vector);
    set_memory_size(MEMORY_SIZE);
    REQUIRE(pwrite(remote.memory_file, &scene->loader, sizeof scene->loader, LOADER_ADDRESS) > 0);
    REQUIRE(pwrite(remote.memory_file, file.data, file.size, FILE_ADDRESS) >= 0);
}

/* The harness has no say in what lies outside its folder. */
__typeof__(rp_host_file_open) __real_rp_host_file_open;
STAND_IN(int, rp_host_file_open, int folder, const struct rp_identity *identity,
         enum rp_path_base base, const char *path, struct rp_sys_status *status)
{
    return base == RP_IN_HOST_ROOT ? __real_rp_host_file_open(folder, identity, base, path, status)
                                   : -1;
}

static void announce(const struct step *step, struct rp_bytes file)
{
    struct rp_module_event event = {.bias = step->address,
                                    .hash = step->hash,
                                    .generation = step->generation,
                                    .is_permanent = step->flags & 1,
                                    .is_loader = step->flags & 2,
                                    .is_vdso = step->flags & 4};
    snprintf(event.path, sizeof event.path, step->flags & 8 ? "/missing" : "/module");
    memcpy(event.header, file.data, RP_MIN(file.size, sizeof event.header));
    rp_address_space_announce(remote.space, &event, step->action % ACTION_COUNT == ANNOUNCE);
}

/* Returns how many of the addresses tried have rules. */
static size_t find(uint64_t start)
{
    size_t count = 0;
    for (uint64_t address = start; address < start + TRIED_BYTES; address += TRIED_STEP) {
        bool is_doubtful;
        struct rp_module *module =
            rp_modules_find(observer.unwinder.modules, address, &is_doubtful);
        if (!module)
            continue;
        const struct rp_module_record *record = &module->record;
        REQUIRE(!is_doubtful && address >= record->start && address < record->limit);
        REQUIRE(record->held_path[0] || record->real_path[0] || !strchr(record->path, '/'));
        const struct rp_site *site =
            rp_sites_find(&observer.unwinder.sites, module, address, false);
        REQUIRE(!site->has_cfi || address - site->cfi.function_start < site->cfi.function_size);
        count += site->has_cfi;
        rp_arch_call_before(&observer.memory, address);
    }
    return count;
}

static size_t take_step(const struct step *step, struct rp_bytes file, int64_t now_ns)
{
    struct rp_modules *modules = observer.unwinder.modules;
    rp_modules_begin_round(modules, now_ns);
    switch (step->action % ACTION_COUNT) {
    case FIND_LISTED:
        rp_modules_set_moment(modules, now_ns - step->flags, step->generation);
        return find(step->address);
    case FIND_NOW:
        rp_modules_set_moment(modules, now_ns - step->flags,
                              rp_address_space_generation(remote.space));
        return find(step->address);
    case CHANGE:
        rp_address_space_note_change(remote.space);
        return 0;
    case WIPE:
    case DIE:
        set_memory_size(step->action % ACTION_COUNT == WIPE ? MEMORY_SIZE : 0);
        return 0;
    default:
        announce(step, file);
        return 0;
    }
}

static size_t examine(struct rp_bytes input)
{
    struct scene scene;
    if (input.size < sizeof scene)
        return 0;
    memcpy(&scene, bytes_take(&input, sizeof scene).data, sizeof scene);
    make_process(&scene, input);
    memset(&observer.unwinder, 0, sizeof observer.unwinder);
    REQUIRE(rp_address_space_open(&observer, NULL));
    size_t found = 0;
    for (size_t i = 0; i < RP_COUNT(scene.steps); i++)
        found += take_step(&scene.steps[i], input, 1000 + 100 * (int64_t)i);
    rp_address_space_close(remote.space);
    rp_module_files_expire(INT64_MAX);
    return found;
}

void fuzz_one(struct rp_bytes input)
{
    examine(input);
}

static void seed_scene(const struct scene *scene, struct rp_bytes file)
{
    struct rp_buffer seed = {0};
    rp_buffer_append(&seed, scene, sizeof *scene);
    rp_buffer_append(&seed, file.data, file.size);
    REQUIRE(examine(bytes_of(&seed)) > 0);
    fuzz_seed(bytes_of(&seed));
    rp_buffer_free(&seed);
}

static void rename_in(struct rp_bytes file, const char *old, const char *new)
{
    char *at = memmem(file.data, file.size, old, strlen(old) + 1);
    if (at)
        memcpy(at, new, strlen(new) + 1);
}

static void seed_from_library(struct rp_bytes original)
{
    struct rp_bytes file = bytes_copy(original);
    struct scene listed = {.steps = {{ANNOUNCE, 1, 1, 0, FILE_ADDRESS},
                                     {DIE, 0, 0, 0, 0},
                                     {RELIST, 2, 1, 0, FILE_ADDRESS},
                                     {ANNOUNCE, 3, 2, 8, FILE_ADDRESS + 0x100000},
                                     {FIND_LISTED, 2, 0, 0, FILE_ADDRESS}}};
    seed_scene(&listed, file);

    /* As the program, and then as a library that the loader lists. */
    struct scene live = {
        .steps = {{FIND_NOW, 0, 0, 0, FILE_ADDRESS}, {FIND_NOW, 0, 0, 0, 2 * FILE_ADDRESS}},
        .vector = {{AT_PHDR, {FILE_ADDRESS + sizeof(Elf64_Ehdr)}}, {AT_PHNUM, {4}}},
        .loader = {
            .state = {.r_version = 1, .r_map = (void *)(LOADER_ADDRESS + sizeof(struct r_debug))},
            .entry = {.l_addr = FILE_ADDRESS,
                      .l_name = (char *)(LOADER_ADDRESS + offsetof(struct loader, name))},
            .name = "/module",
            .segments = {{.p_type = PT_LOAD,
                          .p_flags = PF_X,
                          .p_vaddr = LOADER_ADDRESS,
                          .p_memsz = 1},
                         {.p_type = PT_DYNAMIC,
                          .p_vaddr = LOADER_ADDRESS + offsetof(struct loader, dynamic)}},
            .dynamic = {DT_DEBUG, {LOADER_ADDRESS}}}};
    seed_scene(&live, file);
    live.vector[0].a_un.a_val = LOADER_ADDRESS + offsetof(struct loader, segments);
    live.vector[1].a_un.a_val = RP_COUNT(live.loader.segments);
    seed_scene(&live, file);

    /* As Go's. */
    rename_in(file, ".debug_aranges", ".go.buildinfo");
    rename_in(file, "with_alloca", "gogo");
    seed_scene(&listed, file);
    free((void *)file.data);
}

void fuzz_make_seeds(void)
{
    REQUIRE(fuzz_for_files(SUBJECT_FOLDER "/chain*.so", seed_from_library) >= 4);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    return fuzz_mutate_words(data, size, max_size, seed);
}
