/* A round begins both before and after a stack is taken, which brackets any unloading. */
#include "sampler/modules.h"

#include <fcntl.h>
#include <string.h>

#include "base/macros.h"
#include "base/sys.h"
#include "base/uuid.h"
#include "sampler/mach/dyld.h"
#include "sampler/mach/functions.h"
#include "sampler/mach/image.h"

#define MAX_MODULES 2048
#define MAX_PATH 1024

struct entry {
    struct rp_module module;
    struct rp_mach_image image;
    char build_id[RP_UUID_SIZE];
    char path[MAX_PATH];
    struct rp_mach_bookmarks bookmarks;
};

struct rp_modules {
    struct rp_memory *memory;
    struct rp_module *executable;
    int64_t moment_ns;
    uint32_t last_serial;
    size_t count;
    struct span {
        uint64_t start, limit;
        int64_t gone_ns;  /* 0 while it is loaded */
    } spans[MAX_MODULES]; /* of the entries, packed for searching */
    struct entry entries[MAX_MODULES];
    struct rp_dyld_list list;
};

static bool is_same_image(const struct rp_mach_image *a, const struct rp_mach_image *b)
{
    return a->start == b->start && a->limit == b->limit &&
           memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0;
}

static void describe(struct rp_modules *modules, struct entry *entry)
{
    const struct rp_mach_image *image = &entry->image;
    struct rp_sys_status file = {0};
    char *digit = entry->build_id;
    for (size_t i = 0; image->has_uuid && i < sizeof image->uuid; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *digit++ = '-';
        *digit++ = "0123456789ABCDEF"[image->uuid[i] / 16];
        *digit++ = "0123456789ABCDEF"[image->uuid[i] % 16];
    }
    *digit = '\0';
    if (!image->has_uuid)
        rp_sys_stat(AT_FDCWD, entry->path, &file);
    entry->bookmarks.count = 0;
    entry->module = (struct rp_module){
        .record = {image->start, image->limit, 0, image->slide, entry->path, entry->build_id,
                   file.size, (uint64_t)file.modified_epoch_ns, .held_path = ""},
        .serial = ++modules->last_serial,
    };
}

/* The image's old entry, else a free one, else that of the image that has been gone longest. */
static size_t choose_entry(struct rp_modules *modules, const struct rp_mach_image *image)
{
    size_t oldest = MAX_MODULES;
    for (size_t i = 0; i < modules->count; i++) {
        int64_t gone_ns = modules->spans[i].gone_ns;
        if (modules->spans[i].start == image->start &&
            is_same_image(&modules->entries[i].image, image))
            return i;
        if (gone_ns != 0 && (oldest == MAX_MODULES || gone_ns < modules->spans[oldest].gone_ns))
            oldest = i;
    }
    return modules->count < MAX_MODULES ? modules->count++ : oldest;
}

static struct rp_module *admit(struct rp_modules *modules, const struct rp_dyld_image *listed,
                               const struct rp_mach_image *image)
{
    char path[MAX_PATH] = "";
    if (rp_memory_read(modules->memory, listed->path, path, sizeof path - 1) == 0)
        return NULL;
    size_t index = choose_entry(modules, image);
    if (index == MAX_MODULES)
        return NULL;
    struct entry *entry = &modules->entries[index];
    modules->spans[index] = (struct span){image->start, image->limit, 0};
    if (!image->has_uuid || !is_same_image(&entry->image, image)) {
        entry->image = *image;
        memcpy(entry->path, path, sizeof path);
        describe(modules, entry);
    }
    return &entry->module;
}

struct rp_modules *rp_modules_new(struct rp_memory *memory, const struct rp_module_roots *roots)
{
    struct rp_modules *modules = rp_sys_map(sizeof *modules);
    if (!modules)
        return NULL;
    modules->memory = memory;
    modules->list.address = roots->loader_state;
    rp_modules_begin_round(modules, 0);
    return modules;
}

void rp_modules_free(struct rp_modules *modules)
{
    rp_sys_unmap(modules, sizeof *modules);
}

struct rp_module *rp_modules_executable(struct rp_modules *modules)
{
    return modules->executable;
}

/* It is not always first: a simulator's loader, for one, can come before it. */
static void find_executable(struct rp_modules *modules)
{
    struct rp_mach_image image;
    for (size_t i = 0; i < modules->list.count && !modules->executable; i++) {
        const struct rp_dyld_image *listed = &modules->list.images[i];
        if (rp_mach_image_read(modules->memory, listed->header, &image) && image.is_executable)
            modules->executable = admit(modules, listed, &image);
    }
}

/* An image may be off the list and not yet unmapped, or listed in the place of another. */
static bool is_still_loaded(struct rp_modules *modules, const struct rp_mach_image *known,
                            bool is_list_current)
{
    const struct rp_dyld_image *listed = rp_dyld_nearest(&modules->list, known->start);
    struct rp_mach_image image;
    return (!is_list_current || (listed && listed->header == known->start)) &&
           rp_mach_image_read(modules->memory, known->start, &image) &&
           is_same_image(&image, known);
}

void rp_modules_begin_round(struct rp_modules *modules, int64_t now_ns)
{
    enum rp_dyld_change change = rp_dyld_refresh(&modules->list, modules->memory);
    if (change == RP_DYLD_SAME)
        return;
    find_executable(modules);
    for (size_t i = 0; i < modules->count; i++) {
        const struct rp_mach_image *known = &modules->entries[i].image;
        if (modules->spans[i].gone_ns == 0 && !known->is_permanent &&
            !is_still_loaded(modules, known, change == RP_DYLD_CHANGED))
            modules->spans[i].gone_ns = now_ns;
    }
}

void rp_modules_set_moment(struct rp_modules *modules, int64_t time_ns, uint64_t generation)
{
    (void)generation;
    modules->moment_ns = time_ns;
}

static struct rp_module *discover(struct rp_modules *modules, uint64_t address)
{
    struct rp_dyld_image *listed = rp_dyld_nearest(&modules->list, address);
    struct rp_mach_image image;
    if (!listed || (listed->limit != 0 && address >= listed->limit) ||
        !rp_mach_image_read(modules->memory, listed->header, &image))
        return NULL;
    listed->limit = image.limit;
    return address < image.limit ? admit(modules, listed, &image) : NULL;
}

struct rp_module *rp_modules_find(struct rp_modules *modules, uint64_t address, bool *is_doubtful)
{
    *is_doubtful = false;
    for (size_t i = 0; i < modules->count; i++) {
        const struct span *span = &modules->spans[i];
        if (address < span->start || address >= span->limit)
            continue;
        if (span->gone_ns == 0)
            return &modules->entries[i].module;
        *is_doubtful |= span->gone_ns >= modules->moment_ns;
    }
    return *is_doubtful ? NULL : discover(modules, address);
}

uint64_t rp_modules_function(struct rp_modules *modules, struct rp_module *module, uint64_t address)
{
    struct entry *entry = (struct entry *)module;
    return rp_mach_image_function(modules->memory, &entry->image, &entry->bookmarks, address);
}
