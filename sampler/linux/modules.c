#include "sampler/modules.h"

#include <string.h>

#include "base/format.h"
#include "base/macros.h"
#include "base/random.h"
#include "base/sys.h"
#include "sampler/linux/elf_image.h"
#include "sampler/linux/kept_file.h"
#include "sampler/linux/libc.h"
#include "sampler/linux/link_map.h"
#include "sampler/linux/mapped_file.h"
#include "sampler/linux/remote_modules.h"

#define MAX_MODULES 2048
#define CHUNK_ENTRIES 16
#define MAX_PATH RP_MAPPED_PATH_SIZE
/* A library that was found in place this often in a row keeps its name while others come and go. */
#define CHECKS_TO_TRUST 32
#define KEPT_LISTS 64
#define HASHED_HEADER_WORDS 64

static const char hex_digits[] = "0123456789abcdef";

/* Bytes that differ once another library has taken this one's place. */
struct mark {
    uint64_t address;
    size_t size;
    uint8_t bytes[RP_MAX_BUILD_ID];
    uint64_t header_hash; /* where the bytes are only its path, which a rebuilt library has too */
};

struct entry {
    struct rp_module module;
    size_t index;
    struct mark mark;
    struct rp_elf_image image;
    bool is_permanent;
    bool is_kept, was_unused; /* the keeper has seen it; it was gone when the last window ended */
    uint64_t checked_round, checks_passed;
    uint64_t name, listed_generation; /* the loader's copy of its path, and when that was listed */
    int64_t gone_ns;                  /* 0 while it is loaded */
    uint64_t checked_generation;
    uint64_t hash, lists; /* the stub's name for it, and a bit for each kept list that has it */
    char build_id[2 * RP_MAX_BUILD_ID + 1];
    char path[MAX_PATH];
};

struct rp_modules {
    struct rp_memory *memory;
    struct rp_module_roots roots;
    uint64_t round, refreshed_round;
    int64_t now_ns, moment_ns;
    uint64_t moment_generation, listed_generation;
    uint32_t last_serial;
    size_t count;
    struct entry *executable;
    uint64_t list_generations[KEPT_LISTS], list_count; /* a ring of the stub's latest lists */
    uint64_t moment_list;                              /* the bit of the moment's, or 0 */
    struct range {
        uint64_t start, limit, gap_start, gap_limit;
    } ranges[MAX_MODULES];                             /* of the entries, packed for searching */
    struct entry *chunks[MAX_MODULES / CHUNK_ENTRIES]; /* each is mapped when it is needed */
    struct rp_link_map link_map;
};

static struct entry *entry_at(const struct rp_modules *modules, size_t index)
{
    return &modules->chunks[index / CHUNK_ENTRIES][index % CHUNK_ENTRIES];
}

static struct range range_of(const struct rp_elf_image *image)
{
    return (struct range){image->start, image->limit, image->gap_start, image->gap_limit};
}

/* The kernel leaves the gap between a program's segments free for others. */
static bool holds(const struct range *range, uint64_t address)
{
    return address >= range->start && address < range->limit &&
           (address < range->gap_start || address >= range->gap_limit);
}

static bool overlaps(const struct range *a, const struct range *b)
{
    return a->start < b->limit && b->start < a->limit &&
           !(b->start >= a->gap_start && b->limit <= a->gap_limit) &&
           !(a->start >= b->gap_start && a->limit <= b->gap_limit);
}

static struct entry *add_entry(struct rp_modules *modules)
{
    if (modules->count == MAX_MODULES)
        return NULL;
    struct entry **chunk = &modules->chunks[modules->count / CHUNK_ENTRIES];
    if (!*chunk && !(*chunk = rp_sys_map(CHUNK_ENTRIES * sizeof **chunk)))
        return NULL;
    struct entry *entry = entry_at(modules, modules->count);
    entry->index = modules->count++;
    return entry;
}

static uint64_t loader_generation(const struct rp_modules *modules)
{
    const struct rp_remote_modules *remote = modules->roots.remote;
    return remote ? remote->generation : rp_libc_loader_generation();
}

static void write_build_id(struct entry *entry, size_t size)
{
    for (size_t i = 0; i < 2 * size; i++)
        entry->build_id[i] = hex_digits[entry->mark.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    entry->build_id[2 * size] = '\0';
}

static void release_file(struct rp_modules *modules, struct entry *entry)
{
    if (modules->roots.keeper)
        modules->roots.keeper->release(modules->roots.keeper, &entry->module);
    entry->is_kept = entry->was_unused = false;
}

static struct rp_module *use(struct rp_modules *modules, struct entry *entry)
{
    struct rp_file_keeper *keeper = modules->roots.keeper;
    if (!entry->is_kept && keeper)
        keeper->keep(keeper, &entry->module, &entry->image, entry->is_permanent);
    entry->is_kept = true;
    return &entry->module;
}

/* Fills in all but the path, which is already there. */
static void describe(struct rp_modules *modules, struct entry *entry,
                     const struct rp_elf_image *image)
{
    release_file(modules, entry);
    write_build_id(entry, image->build_id_size ? entry->mark.size : 0);
    entry->image = *image;
    entry->module = (struct rp_module){
        .record = {image->start, image->limit, image->file_offset, image->bias, entry->path,
                   entry->build_id, .held_path = "", .real_path = ""},
        .serial = ++modules->last_serial,
        .eh_frame_hdr = image->eh_frame_hdr,
        .loader_entry =
            image->bias != 0 && image->bias == modules->roots.loader_base ? image->entry : 0,
        .tables = entry->module.tables,
        .may_derive_rules = !image->is_go,
    };
    entry->hash = entry->lists = 0;
    modules->ranges[entry->index] = range_of(image);
}

static struct mark read_mark(struct rp_modules *modules, uint64_t address, size_t size)
{
    struct mark mark = {.address = address};
    mark.size = rp_memory_read(modules->memory, address, mark.bytes, size);
    return mark;
}

static uint64_t hash_header(struct rp_modules *modules, const struct rp_elf_image *image)
{
    uint64_t words[HASHED_HEADER_WORDS] = {0}, hash = 0;
    rp_memory_read(modules->memory, image->header, words, sizeof words);
    for (size_t i = 0; i < RP_COUNT(words); i++)
        hash = rp_mix64(hash + words[i]);
    return hash;
}

static bool same_bytes(const struct mark *a, const struct mark *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

/* `name` is the one by which it was loaded. */
static void set_path(struct rp_modules *modules, struct entry *entry,
                     const struct rp_elf_image *image, const char *name, bool may_use_name)
{
    struct rp_mapped_file mapped;
    if (image->header != 0 && image->header == modules->roots.vdso_base)
        name = "[vdso]";
    else if ((!may_use_name || name[0] != '/' || strncmp(name, "/proc/", 6) == 0) &&
             rp_mapped_file_find(*modules->roots.process_folder, !modules->roots.remote, image,
                                 &mapped))
        name = mapped.path;
    entry->path[0] = '\0';
    rp_format_text(entry->path, sizeof entry->path, name);
}

static struct entry *add_permanent(struct rp_modules *modules, const struct rp_elf_image *image,
                                   const char *name)
{
    struct entry *entry = add_entry(modules);
    if (!entry)
        return NULL;
    entry->is_permanent = true;
    entry->mark = read_mark(modules, image->build_id_address, image->build_id_size);
    set_path(modules, entry, image, name, false);
    describe(modules, entry, image);
    return entry;
}

struct rp_modules *rp_modules_new(struct rp_memory *memory, const struct rp_module_roots *roots)
{
    struct rp_modules *modules = rp_sys_map(sizeof *modules);
    if (!modules)
        return NULL;
    modules->memory = memory;
    modules->roots = *roots;
    modules->round = 1;
    modules->link_map.loader_state = roots->loader_state;
    modules->link_map.loader_base = roots->loader_base;

    struct rp_elf_image image;
    if (roots->remote || !rp_elf_image_of_executable(memory, roots->executable_headers,
                                                     roots->executable_header_count, &image))
        return modules;
    if (!(modules->executable = add_permanent(modules, &image, roots->executable_path))) {
        rp_modules_free(modules);
        return NULL;
    }
    /* A static program has no loader to list it. */
    if (roots->loader_state == 0 && rp_elf_image_of_library(memory, roots->vdso_base, &image))
        add_permanent(modules, &image, "");
    return modules;
}

void rp_modules_free(struct rp_modules *modules)
{
    if (!modules)
        return;
    for (size_t i = 0; i < modules->count; i += CHUNK_ENTRIES)
        rp_sys_unmap(entry_at(modules, i), CHUNK_ENTRIES * sizeof(struct entry));
    rp_link_map_free(&modules->link_map);
    rp_sys_unmap(modules, sizeof *modules);
}

struct rp_module *rp_modules_executable(struct rp_modules *modules)
{
    return modules->executable ? use(modules, modules->executable) : NULL;
}

void rp_modules_begin_round(struct rp_modules *modules, int64_t now_ns)
{
    modules->round++;
    modules->now_ns = now_ns;
}

/* Without a build id the mark is the end of the library's path, which freed memory may keep. */
static bool is_still_listed(struct rp_modules *modules, struct entry *entry)
{
    /* Another process may load a library at any time without our hearing of it. */
    uint64_t generation = modules->roots.remote ? modules->round : loader_generation(modules);
    if (entry->build_id[0] || entry->listed_generation == generation)
        return true;
    if (modules->listed_generation != generation)
        rp_link_map_expire(&modules->link_map);
    rp_link_map_refresh(&modules->link_map, modules->memory, modules->now_ns);
    modules->listed_generation = entry->listed_generation = generation;
    const struct rp_library *library =
        rp_link_map_find(&modules->link_map, modules->memory, entry->module.record.start, NULL);
    return library && library->name == entry->name &&
           hash_header(modules, &entry->image) == entry->mark.header_hash;
}

static bool is_still_loaded(struct rp_modules *modules, struct entry *entry)
{
    if (entry->gone_ns != 0)
        return false;
    if (entry->is_permanent || entry->checked_round == modules->round)
        return true;
    const struct rp_remote_modules *remote = modules->roots.remote;
    entry->checked_round = modules->round;
    struct mark now = read_mark(modules, entry->mark.address, entry->mark.size);
    if (same_bytes(&now, &entry->mark) && is_still_listed(modules, entry)) {
        entry->checks_passed++;
        entry->checked_generation = remote ? remote->generation : 0;
        return true;
    }
    if (remote && remote->has_ended && entry->checked_generation == remote->generation)
        return true;
    entry->gone_ns = modules->now_ns;
    modules->refreshed_round = 0;
    rp_link_map_expire(&modules->link_map);
    return false;
}

/* A free entry, or that of the library that has been gone longest. */
static struct entry *spare_entry(struct rp_modules *modules)
{
    struct entry *added = add_entry(modules), *oldest = NULL;
    for (size_t i = 0; !added && i < modules->count; i++) {
        struct entry *one = entry_at(modules, i);
        if (one->gone_ns != 0 && (!oldest || one->gone_ns < oldest->gone_ns))
            oldest = one;
    }
    return added ? added : oldest;
}

/* Gives the library an entry, its old one if it was here before, and evicts its predecessors. */
static struct entry *admit(struct rp_modules *modules, const struct rp_elf_image *image,
                           const struct mark *mark, bool *is_new)
{
    struct entry *entry = NULL;
    const struct range range = range_of(image);
    for (size_t i = 0; i < modules->count; i++) {
        struct entry *other = entry_at(modules, i);
        if (!overlaps(&modules->ranges[i], &range))
            continue;
        if (modules->ranges[i].start == image->start && same_bytes(mark, &other->mark) &&
            mark->header_hash == other->mark.header_hash)
            entry = other;
        else if (other->gone_ns == 0)
            other->gone_ns = modules->now_ns;
    }
    *is_new = !entry;
    if (!entry && !(entry = spare_entry(modules)))
        return NULL;
    entry->mark = *mark;
    entry->gone_ns = 0;
    entry->checks_passed = 0;
    entry->checked_round = modules->round;
    return entry;
}

static struct entry *discover(struct rp_modules *modules, uint64_t address)
{
    struct rp_remote_modules *remote = modules->roots.remote;
    if (modules->refreshed_round != modules->round)
        rp_link_map_refresh(&modules->link_map, modules->memory, modules->now_ns);
    modules->refreshed_round = modules->round;
    struct rp_elf_image image;
    struct rp_library *library =
        rp_link_map_find(&modules->link_map, modules->memory, address, &image);
    if (!library || (address >= image.gap_start && address < image.gap_limit))
        return NULL;

    char name[MAX_PATH] = "";
    rp_memory_read(modules->memory, library->name, name, sizeof name - 1);
    size_t name_size = strlen(name) + 1, tail = RP_MIN(name_size, RP_MAX_BUILD_ID);
    struct mark mark = image.build_id_size
                           ? read_mark(modules, image.build_id_address, image.build_id_size)
                           : read_mark(modules, library->name + name_size - tail, tail);
    mark.header_hash = image.build_id_size ? 0 : hash_header(modules, &image);
    bool is_new;
    struct entry *entry = mark.size > 0 ? admit(modules, &image, &mark, &is_new) : NULL;
    if (!entry)
        return NULL;
    entry->name = library->name;
    entry->listed_generation = 0;
    entry->checked_generation = remote ? remote->generation : 0;
    if (is_new) {
        entry->is_permanent = library->is_permanent;
        set_path(modules, entry, &image, name, true);
        describe(modules, entry, &image);
        if (remote)
            remote->find_file(remote, &entry->module, &image);
    }
    return entry;
}

static uint64_t list_of(const struct rp_modules *modules, uint64_t generation)
{
    for (size_t i = 0; generation != 0 && i < RP_MIN(modules->list_count, KEPT_LISTS); i++)
        if (modules->list_generations[i] == generation)
            return UINT64_C(1) << i;
    return 0;
}

static void put_in_list(struct rp_modules *modules, struct entry *entry, uint64_t generation)
{
    uint64_t list = list_of(modules, generation);
    bool is_new = list == 0;
    if (is_new) {
        list = UINT64_C(1) << modules->list_count % KEPT_LISTS;
        modules->list_generations[modules->list_count++ % KEPT_LISTS] = generation;
    }
    const struct range *own = &modules->ranges[entry->index];
    for (size_t i = 0; i < modules->count; i++)
        if (is_new || overlaps(&modules->ranges[i], own))
            entry_at(modules, i)->lists &= ~list;
    entry->lists |= list;
}

static struct entry *find_listed(struct rp_modules *modules, uint64_t bias, uint64_t hash)
{
    for (size_t i = 0; i < modules->count; i++) {
        struct entry *one = entry_at(modules, i);
        if (hash != 0 && one->hash == hash && one->module.record.bias == bias)
            return one;
    }
    return NULL;
}

void rp_modules_relist(struct rp_modules *modules, uint64_t bias, uint64_t hash,
                       uint64_t generation)
{
    struct entry *entry = find_listed(modules, bias, hash);
    if (entry)
        put_in_list(modules, entry, generation);
}

static struct entry *permanent_at(struct rp_modules *modules, uint64_t address)
{
    for (size_t i = 0; i < modules->count; i++)
        if (holds(&modules->ranges[i], address) && entry_at(modules, i)->is_permanent)
            return entry_at(modules, i);
    return NULL;
}

struct rp_module *rp_modules_add(struct rp_modules *modules, const struct rp_added_module *added)
{
    const struct rp_elf_image *image = &added->image;
    struct mark mark = {.address = image->build_id_address};
    mark.size = rp_memory_read(added->memory, mark.address, mark.bytes, image->build_id_size);
    /* No live check can pass with this mark, which only tells the same file when it comes again. */
    const uint64_t stamp[] = {added->hash, added->modified_epoch_ns};
    if (image->build_id_size == 0) {
        mark = (struct mark){.size = sizeof stamp};
        memcpy(mark.bytes, stamp, sizeof stamp);
    }
    bool is_new = false;
    struct entry *entry = permanent_at(modules, image->start);
    if (!entry && (mark.size == 0 || !(entry = admit(modules, image, &mark, &is_new))))
        return NULL;
    /* It may have gone since it was listed. */
    entry->checked_round = entry->checked_generation = 0;
    if (is_new) {
        entry->is_permanent = false;
        entry->path[0] = '\0';
        describe(modules, entry, image);
    }
    entry->is_permanent |= added->is_permanent;
    for (struct entry *other; (other = find_listed(modules, image->bias, added->hash));)
        other->hash = 0;
    entry->hash = added->hash;
    if (added->is_loader || (added->is_executable && image->bias == modules->roots.loader_base))
        entry->module.loader_entry = image->entry;
    if (added->is_executable)
        modules->executable = entry;
    if (!entry->is_permanent)
        put_in_list(modules, entry, added->generation);
    return is_new ? &entry->module : NULL;
}

void rp_modules_set_moment(struct rp_modules *modules, int64_t time_ns, uint64_t generation)
{
    modules->moment_ns = time_ns;
    modules->moment_generation = generation;
    modules->moment_list = list_of(modules, generation);
}

/* In another process, a library's going may be the only sign that one has been loaded. */
static bool was_replaced_since(const struct rp_modules *modules, uint64_t address)
{
    if (!modules->roots.remote || modules->moment_ns == modules->now_ns)
        return false;
    for (size_t i = 0; i < modules->count; i++)
        if (holds(&modules->ranges[i], address) &&
            entry_at(modules, i)->gone_ns >= RP_MIN(modules->moment_ns, modules->now_ns))
            return true;
    return false;
}

/* If nothing has been loaded since the moment, what is there now was there then. */
static bool was_there(const struct rp_modules *modules, const struct entry *entry, uint64_t address)
{
    return entry->is_permanent || (entry->lists & modules->moment_list) ||
           ((entry->checks_passed >= CHECKS_TO_TRUST ||
             loader_generation(modules) == modules->moment_generation) &&
            !was_replaced_since(modules, address));
}

static struct entry *find_known(struct rp_modules *modules, uint64_t address, bool *is_doubtful)
{
    *is_doubtful = false;
    for (size_t i = 0; modules->moment_list != 0 && i < modules->count; i++)
        if (holds(&modules->ranges[i], address) &&
            (entry_at(modules, i)->is_permanent ||
             entry_at(modules, i)->lists & modules->moment_list))
            return entry_at(modules, i);
    for (size_t i = 0; i < modules->count; i++) {
        if (!holds(&modules->ranges[i], address))
            continue;
        if (is_still_loaded(modules, entry_at(modules, i)))
            return entry_at(modules, i);
        *is_doubtful |= modules->moment_ns <= entry_at(modules, i)->gone_ns;
    }
    return NULL;
}

struct rp_module *rp_modules_find_known(struct rp_modules *modules, uint64_t address)
{
    bool is_doubtful;
    struct entry *found = find_known(modules, address, &is_doubtful);
    return found && was_there(modules, found, address) ? &found->module : NULL;
}

/* Another process may not have had its roots when it was first met. */
static struct entry *find_in_roots(struct rp_modules *modules, uint64_t address)
{
    struct rp_remote_modules *remote = modules->roots.remote;
    if (!remote || modules->roots.loader_state != 0 || modules->refreshed_round == modules->round)
        return NULL;
    remote->find_roots(remote, &modules->roots);
    modules->link_map.loader_state = modules->roots.loader_state;
    modules->link_map.loader_base = modules->roots.loader_base;
    return permanent_at(modules, address);
}

struct rp_module *rp_modules_find(struct rp_modules *modules, uint64_t address, bool *is_doubtful)
{
    struct entry *found = find_known(modules, address, is_doubtful);
    if (!found)
        found = find_in_roots(modules, address);
    if (!found)
        found = discover(modules, address);
    if (found)
        *is_doubtful = !was_there(modules, found, address);
    return found && !*is_doubtful ? use(modules, found) : NULL;
}

static bool is_unused(struct rp_modules *modules, struct entry *entry, uint64_t window)
{
    uint64_t last_list = UINT64_C(1) << (modules->list_count - 1) % KEPT_LISTS;
    return entry->module.kept && entry->module.window != window && !(entry->lists & last_list) &&
           !is_still_loaded(modules, entry);
}

/* If it is loaded again, it is new. */
static void forget(struct rp_modules *modules, struct entry *entry)
{
    release_file(modules, entry);
    entry->module.serial = ++modules->last_serial;
    entry->hash = entry->lists = entry->mark.size = 0;
    modules->ranges[entry->index] = (struct range){0};
}

bool rp_modules_end_window(struct rp_modules *modules, uint64_t window, bool is_awaited)
{
    bool needs_names = false;
    for (size_t i = 0; i < modules->count; i++) {
        struct entry *entry = entry_at(modules, i);
        struct rp_module *module = &entry->module;
        bool was_unused = entry->was_unused;
        entry->was_unused = is_unused(modules, entry, window);
        if (was_unused && entry->was_unused)
            forget(modules, entry);
        module->needs_names = module->window == window && module->kept &&
                              rp_kept_file_needs_names(module->kept, is_awaited);
        needs_names |= module->needs_names;
    }
    return needs_names;
}

void rp_modules_release_files(struct rp_modules *modules)
{
    for (size_t i = 0; i < modules->count; i++)
        release_file(modules, entry_at(modules, i));
}
