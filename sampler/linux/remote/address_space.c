#include "sampler/linux/remote/address_space.h"

#include <stdlib.h>
#include <string.h>

#include "base/sys.h"
#include "sampler/linux/remote/module_file.h"
#include "sampler/linux/remote/program.h"
#include "sampler/linux/remote_modules.h"

/* Far from the loader's small counts, which the stub's samples carry. */
#define FIRST_GENERATION UINT64_C(0xa5d1ce0000000000)
/* After so many searches for a program that is not to be found, as a 32-bit one, they get rarer. */
#define EAGER_SEARCHES 16
#define KEPT_PAGES 8
#define KEPT_PAGE_SIZE 4096
#define MAX_CODE_READ 64 /* a larger one is of a stack or of tables */

/* A file at its place in this process. */
struct mapping {
    struct rp_memory tables; /* first */
    struct rp_address_space *space;
    struct rp_module_file *file;
    uint64_t bias;
    struct mapping *next;
};

/* A page of generated code, as last read. */
struct kept_page {
    uint64_t address;
    uint8_t bytes[KEPT_PAGE_SIZE];
};

struct rp_address_space {
    struct rp_remote_modules hooks; /* first */
    struct rp_file_keeper keeper;
    struct rp_memory live;
    struct rp_observer *observer;
    struct rp_remote *remote;
    struct rp_modules *modules;
    struct mapping *mappings; /* one for each entry of the table, which keeps it when reused */
    struct rp_program program;
    bool has_program;
    unsigned searches;
    struct kept_page *kept_pages[KEPT_PAGES];
};

#define OWNER(type, member, pointer) ((type *)((char *)(pointer)-offsetof(type, member)))

static size_t read_live(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct rp_address_space *space = OWNER(struct rp_address_space, live, memory);
    int fd = space->remote->memory_file;
    long got = fd >= 0 && size > 0 ? rp_sys_read_at(fd, bytes, size, address) : -1;
    space->hooks.has_ended |= got == 0 || space->remote->end_ns != 0;
    return got > 0 ? (size_t)got : 0;
}

/* The file may have been deleted, or never opened. The process serves while it has that module. */
static size_t read_tables(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct mapping *mapping = (struct mapping *)memory;
    if (!mapping->file)
        return 0;
    struct rp_memory *live = &mapping->space->live;
    size_t got = rp_module_file_read(mapping->file, address, bytes, size);
    if (got == 0 && rp_module_file_is_mapped(mapping->file, live, mapping->bias))
        got = read_live(live, mapping->bias + address, bytes, size);
    return got;
}

static uint64_t find_index(struct rp_index_finder *finder, const struct rp_module *module,
                           struct rp_memory **tables)
{
    (void)finder;
    struct mapping *mapping = (struct mapping *)(*tables = module->tables);
    return mapping && mapping->file ? rp_module_file_index(mapping->file) : 0;
}

static struct rp_index_finder index_finder = {find_index};

/* A process's last samples are unwound after its end, and generated code is in no file. */
static size_t read_generated(struct rp_address_space *space, uint64_t address, void *bytes,
                             size_t size)
{
    size_t got = read_live(&space->live, address, bytes, size), offset = address % KEPT_PAGE_SIZE;
    if (size > MAX_CODE_READ || address < KEPT_PAGE_SIZE)
        return got;
    struct kept_page **page = &space->kept_pages[address / KEPT_PAGE_SIZE % KEPT_PAGES];
    bool is_kept = *page && (*page)->address == address - offset;
    size_t part = RP_MIN(got ? got : size, KEPT_PAGE_SIZE - offset);
    if (got == 0 && is_kept && space->hooks.has_ended) {
        memcpy(bytes, (*page)->bytes + offset, part);
        return part;
    }
    if (got == 0 || (is_kept && memcmp((*page)->bytes + offset, bytes, part) == 0) ||
        (!*page && !(*page = malloc(sizeof **page))))
        return got;
    bool is_read =
        read_live(&space->live, address - offset, (*page)->bytes, KEPT_PAGE_SIZE) == KEPT_PAGE_SIZE;
    (*page)->address = is_read ? address - offset : 0;
    return got;
}

static size_t read_process(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct rp_address_space *space = rp_remote_of(OWNER(struct rp_observer, memory, memory))->space;
    const struct rp_module *module = rp_modules_find_known(space->modules, address);
    return module && module->tables
               ? read_tables(module->tables, address - module->record.bias, bytes, size)
               : read_generated(space, address, bytes, size);
}

/* A file at its place, before it has a module. */
struct placed_file {
    struct rp_memory memory; /* first */
    struct mapping mapping;
};

static size_t read_placed(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct mapping *mapping = &((struct placed_file *)memory)->mapping;
    return read_tables(&mapping->tables, address - mapping->bias, bytes, size);
}

static struct rp_module_file *get_file(struct rp_address_space *space, uint64_t bias,
                                       const char *path, const uint8_t *header, size_t header_size)
{
    return rp_module_file_get(&(struct rp_file_claim){
        space->remote->memory_folder, &space->remote->identity, bias, path, header, header_size});
}

static struct rp_module_file *get_mapped_file(struct rp_address_space *space, const char *path,
                                              const struct rp_elf_image *image)
{
    uint8_t header[RP_MAX_COMPARED_BYTES];
    size_t size = read_live(&space->live, image->header, header, sizeof header);
    return get_file(space, image->bias, path, header, size);
}

/* Takes the file. Without one, the module has no tables and no path that could be opened. */
static void complete(struct rp_address_space *space, struct rp_module *module,
                     struct rp_module_file *file)
{
    struct mapping *mapping = (struct mapping *)module->tables;
    module->record.path = "[unknown]";
    module->eh_frame_hdr = 0;
    if (!mapping) {
        if (!(mapping = calloc(1, sizeof *mapping))) {
            rp_module_file_release(file);
            return;
        }
        *mapping = (struct mapping){{.read = read_tables}, space, .next = space->mappings};
        space->mappings = mapping;
        module->tables = &mapping->tables;
    }
    mapping->file = file;
    mapping->bias = module->record.bias;
    if (file) {
        rp_module_file_describe(file, space->remote->identity.user, &module->record);
        module->kept = rp_module_file_kept(file);
        module->eh_frame_hdr = rp_module_file_tables(file);
        module->may_derive_rules = !rp_module_file_is_go(file);
    }
}

static void keep_names(struct rp_file_keeper *keeper, struct rp_module *module,
                       const struct rp_elf_image *image, bool is_permanent)
{
    (void)is_permanent;
    const struct mapping *mapping = (struct mapping *)module->tables;
    if (mapping && mapping->file)
        rp_module_file_keep_names(mapping->file,
                                  &OWNER(struct rp_address_space, keeper, keeper)->live, image);
}

static void release_file(struct rp_file_keeper *keeper, struct rp_module *module)
{
    (void)keeper;
    struct mapping *mapping = (struct mapping *)module->tables;
    if (!mapping)
        return;
    rp_module_file_release(mapping->file);
    mapping->file = NULL;
    module->kept = NULL;
    module->record.path = module->record.held_path = module->record.real_path = "";
}

static void find_file(struct rp_remote_modules *hooks, struct rp_module *module,
                      const struct rp_elf_image *image)
{
    struct rp_address_space *space = (struct rp_address_space *)hooks;
    complete(space, module, get_mapped_file(space, module->record.path, image));
}

/* Takes the file. */
static void add(struct rp_address_space *space, struct rp_module_file *file, uint64_t bias,
                struct rp_added_module added)
{
    struct placed_file placed = {{.read = read_placed},
                                 {.space = space, .file = file, .bias = bias}};
    struct rp_module_record record = {.build_id = ""};
    if (file)
        rp_module_file_describe(file, space->remote->identity.user, &record);
    added.memory = &placed.memory;
    added.modified_epoch_ns = record.file_modified_epoch_ns;
    struct rp_module *module = file && rp_module_file_image(file, added.memory, bias, &added.image)
                                   ? rp_modules_add(space->modules, &added)
                                   : NULL;
    if (module)
        complete(space, module, file);
    else
        rp_module_file_release(file);
}

/* An empty path stands for the one in `maps`. */
static void add_root(struct rp_address_space *space, const struct rp_elf_image *image,
                     const char *path, struct rp_added_module added)
{
    added.is_permanent = true;
    if (!rp_modules_find_known(space->modules, image->start))
        add(space, get_mapped_file(space, path, image), image->bias, added);
}

static void find_program(struct rp_address_space *space)
{
    struct rp_program *program = &space->program;
    unsigned search = space->searches++;
    if ((search > EAGER_SEARCHES && (search & (search - 1)) != 0) ||
        !rp_program_find(space->remote->memory_folder, &space->live, program))
        return;
    space->has_program = !program->is_still_to_come;
    struct rp_elf_image image;
    if (space->has_program)
        add_root(space, &program->executable, "",
                 (struct rp_added_module){.is_executable = !rp_modules_executable(space->modules)});
    if (program->loader_base && rp_elf_image_of_library(&space->live, program->loader_base, &image))
        add_root(space, &image, "", (struct rp_added_module){.is_loader = true});
    if (program->vdso_base && rp_elf_image_of_library(&space->live, program->vdso_base, &image))
        add_root(space, &image, RP_VDSO_PATH, (struct rp_added_module){0});
}

static void find_roots(struct rp_remote_modules *hooks, struct rp_module_roots *roots)
{
    struct rp_address_space *space = (struct rp_address_space *)hooks;
    if (space->remote->memory_file < 0 || hooks->has_ended)
        return;
    if (!space->has_program)
        find_program(space);
    if (space->observer->recorder)
        space->observer->recorder->executable = rp_modules_executable(space->modules);
    roots->loader_base = space->program.loader_base;
    roots->vdso_base = space->program.vdso_base;
    uint64_t slot = space->program.loader_state_slot, state;
    if (slot != 0 && rp_memory_read_all(&space->live, slot, &state, sizeof state))
        roots->loader_state = state;
}

static void add_event(struct rp_address_space *space, const struct rp_module_event *event,
                      bool is_executable)
{
    add(space,
        get_file(space, event->bias, event->is_vdso ? RP_VDSO_PATH : event->path, event->header,
                 sizeof event->header),
        event->bias,
        (struct rp_added_module){.hash = event->hash,
                                 .generation = event->generation,
                                 .is_permanent = event->is_permanent || is_executable,
                                 .is_executable = is_executable,
                                 .is_loader = event->is_loader});
}

struct rp_address_space *rp_address_space_open(struct rp_observer *observer,
                                               const struct rp_module_event *executable)
{
    struct rp_address_space *space = malloc(sizeof *space);
    if (!space)
        return NULL;
    *space = (struct rp_address_space){
        .hooks = {.generation = FIRST_GENERATION, .find_roots = find_roots, .find_file = find_file},
        .keeper = {keep_names, release_file},
        .live.read = read_live,
        .observer = observer,
        .remote = rp_remote_of(observer),
    };
    observer->roots = (struct rp_module_roots){.process_folder = &space->remote->memory_folder,
                                               .remote = &space->hooks,
                                               .keeper = &space->keeper};
    if (!(space->modules = rp_modules_new(&space->live, &observer->roots))) {
        free(space);
        return NULL;
    }
    space->remote->space = space;
    observer->memory = (struct rp_memory){.read = read_process};
    observer->unwinder.modules = space->modules;
    observer->unwinder.sites.memory = &observer->memory;
    observer->unwinder.sites.index_finder = &index_finder;
    if (executable)
        add_event(space, executable, true);
    if (!rp_modules_executable(space->modules))
        find_program(space);
    return space;
}

void rp_address_space_close(struct rp_address_space *space)
{
    if (!space)
        return;
    for (struct mapping *mapping; (mapping = space->mappings);) {
        space->mappings = mapping->next;
        rp_module_file_release(mapping->file);
        free(mapping);
    }
    for (size_t i = 0; i < KEPT_PAGES; i++)
        free(space->kept_pages[i]);
    rp_modules_free(space->modules);
    free(space);
    rp_module_files_expire(rp_monotonic_ns());
}

void rp_address_space_announce(struct rp_address_space *space, const struct rp_module_event *event,
                               bool is_whole)
{
    if (is_whole)
        add_event(space, event, false);
    else
        rp_modules_relist(space->modules, event->bias, event->hash, event->generation);
}

uint64_t rp_address_space_generation(const struct rp_address_space *space)
{
    return space->hooks.generation;
}

void rp_address_space_note_change(struct rp_address_space *space)
{
    space->hooks.generation++;
}
