#include "sampler/linux/link_map.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/sys.h"

#define MAX_NAMESPACES 16
#define MIN_LIBRARIES 64
#define MAX_LIBRARIES 8192

static bool make_room(struct rp_link_map *map)
{
    if (map->count < map->capacity)
        return true;
    size_t capacity = RP_MAX(2 * map->capacity, MIN_LIBRARIES), size = sizeof *map->libraries;
    struct rp_library *libraries =
        capacity > MAX_LIBRARIES
            ? NULL
            : rp_sys_remap(map->libraries, map->capacity * size, capacity * size);
    if (!libraries)
        return false;
    map->libraries = libraries;
    map->capacity = capacity;
    return true;
}

static void copy_namespace(struct rp_link_map *map, struct rp_memory *memory, uint64_t address)
{
    struct link_map entry;
    bool is_first = map->count == 0;
    for (; address && make_room(map); address = (uint64_t)entry.l_next) {
        if (!rp_memory_read_all(memory, address, &entry, sizeof entry))
            return;
        map->libraries[map->count++] = (struct rp_library){
            .file = {address, entry.l_addr, (uint64_t)entry.l_ld}, .name = (uint64_t)entry.l_name};
        if (!is_first)
            continue;
        map->last_address = address;
        map->last = entry;
        /* dlopen appends, so whatever precedes the loader itself came with the program. */
        if (map->loader_base != 0 && entry.l_addr == map->loader_base)
            for (size_t i = 0; i < map->count; i++)
                map->libraries[i].is_permanent = true;
    }
}

void rp_link_map_refresh(struct rp_link_map *map, struct rp_memory *memory, int64_t now_ns)
{
    struct link_map last;
    if (map->count > 0 && now_ns - map->read_ns < RP_SECOND &&
        rp_memory_read_all(memory, map->last_address, &last, sizeof last) &&
        memcmp(&last, &map->last, sizeof last) == 0)
        return;
    map->count = 0;
    map->read_ns = now_ns;
    uint64_t address = map->loader_state;
    for (int i = 0; address && i < MAX_NAMESPACES; i++) {
        struct r_debug state;
        if (!rp_memory_read_all(memory, address, &state, sizeof state))
            return;
        copy_namespace(map, memory, (uint64_t)state.r_map);
        /* From version 2, the address of the next dlmopen namespace follows. */
        if (state.r_version < 2 ||
            !rp_memory_read_all(memory, address + sizeof state, &address, sizeof address))
            return;
    }
}

void rp_link_map_free(struct rp_link_map *map)
{
    rp_sys_unmap(map->libraries, map->capacity * sizeof *map->libraries);
}

void rp_link_map_expire(struct rp_link_map *map)
{
    map->count = 0;
}

static bool spans(struct rp_library *library, struct rp_memory *memory, uint64_t address,
                  struct rp_elf_image *wanted)
{
    bool is_inside = address >= library->start && address < library->limit;
    if (library->limit != 0 && (!is_inside || !wanted))
        return is_inside;
    uint8_t head[RP_ELF_HEAD_SIZE];
    struct rp_elf_image image;
    uint64_t header = rp_elf_image_find_header(memory, &library->file, head);
    if (header == 0 || !rp_elf_image_of_library(memory, header, &image))
        return false;
    library->start = image.start;
    library->limit = image.limit;
    if (wanted)
        *wanted = image;
    return address >= image.start && address < image.limit;
}

/* A bias says nothing of where a library lies, but its dynamic section is within it. */
static uint64_t place_of(const struct rp_library *library)
{
    return library->file.dynamic ? library->file.dynamic : library->file.bias;
}

struct rp_library *rp_link_map_find(struct rp_link_map *map, struct rp_memory *memory,
                                    uint64_t address, struct rp_elf_image *image)
{
    struct rp_library *above = NULL, *below = NULL;
    for (size_t i = 0; i < map->count; i++) {
        struct rp_library *one = &map->libraries[i];
        if (place_of(one) > address && (!above || place_of(one) < place_of(above)))
            above = one;
        else if (place_of(one) <= address && (!below || place_of(one) > place_of(below)))
            below = one;
    }
    return above && spans(above, memory, address, image)   ? above
           : below && spans(below, memory, address, image) ? below
                                                           : NULL;
}
