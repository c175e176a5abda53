/*
 * Follows a host's perf map from when a stack first meets generated code. It is kept as a module's
 * file is, and each window says where the exporter may find it.
 */
#include <string.h>

#include "base/format.h"
#include "base/perf_map_line.h"
#include "base/random.h"
#include "sampler/linux/observer_state.h"

/* Reading a map holds up the ticks, so a larger one is left to an exporter that can reach it. */
#define SMALL_SIZE RP_MIB
#define MAX_SEARCHED_SIZE (32 * RP_MIB)
#define MAX_NAME_LENGTH 4095
/* A file's time is that of the kernel's last tick. */
#define FILE_TIME_LAG_NS (20 * RP_MS)
#define HASHED_WORDS 32

void rp_perf_map_path(char *path, size_t size, int host_process_id)
{
    rp_format_text(path, size, "/tmp/perf-");
    rp_format_number(path, size, (unsigned)host_process_id, 1);
    rp_format_text(path, size, ".map");
}

static uint64_t hash_before(struct rp_kept_bytes *bytes, uint64_t end)
{
    uint64_t words[HASHED_WORDS] = {0}, size = RP_MIN(end, sizeof words), hash = 0;
    rp_memory_read(&bytes->memory, end - size, words, size);
    for (size_t i = 0; i < HASHED_WORDS; i++)
        hash = rp_mix64(hash + words[i]);
    return hash;
}

static void find_birth(struct rp_observer *observer, int64_t birth_ns)
{
    struct rp_kept_perf_map *map = &observer->perf_map;
    if (map->birth_epoch_ns != 0)
        return;
    rp_procfs_read_birth(observer->task_folder, observer->target->process_id, &birth_ns);
    int64_t age_ns = rp_monotonic_ns() - birth_ns + FILE_TIME_LAG_NS;
    map->birth_epoch_ns = birth_ns == 0 ? 0 : (uint64_t)RP_MAX(0, rp_epoch_ns() - age_ns);
}

/* Leaves `bytes` empty unless the map is the host's own. Anyone can write to /tmp. */
static void open_map(struct rp_observer *observer, struct rp_perf_map_place *place,
                     struct rp_kept_bytes *bytes)
{
    struct rp_kept_perf_map *map = &observer->perf_map;
    const struct rp_sys_status *status = &place->status;
    *place = (struct rp_perf_map_place){0};
    *bytes = rp_kept_bytes_of(observer->target->ops->open_perf_map(observer, place));
    if (bytes->fd < 0)
        return;
    find_birth(observer, place->birth_ns);
    bool is_known = status->inode == map->place.status.inode;
    bool is_stale = !is_known && status->modified_epoch_ns < (int64_t)map->birth_epoch_ns;
    if (is_stale) {
        map->stale.inode = status->inode;
        map->stale.size = status->size;
        map->stale.hash = hash_before(bytes, status->size);
    }
    if (is_stale || (status->owner != place->user && status->owner != 0))
        rp_kept_bytes_free(bytes);
}

void rp_kept_perf_map_start(struct rp_observer *observer)
{
    struct rp_perf_map_place place;
    observer->perf_map.window = 0;
    open_map(observer, &place, &observer->perf_map.bytes);
    rp_kept_bytes_free(&observer->perf_map.bytes);
}

void rp_kept_perf_map_stop(struct rp_observer *observer)
{
    rp_kept_bytes_free(&observer->perf_map.bytes);
}

/* A JIT appends to its map, unless it writes it anew. */
static void follow_with_copy(struct rp_kept_bytes *copy, struct rp_kept_bytes *file, uint64_t size)
{
    if (copy->fd >= 0 || size > RP_MAX_COPY_SIZE || size < copy->copy_size ||
        hash_before(copy, copy->copy_size) != hash_before(file, copy->copy_size))
        rp_kept_bytes_free(copy);
    rp_kept_bytes_append(copy, &file->memory, copy->copy_size, size - copy->copy_size);
}

/* Takes the file. */
static void keep(struct rp_kept_perf_map *map, const struct rp_perf_map_place *place,
                 struct rp_kept_bytes *file)
{
    bool has_grown =
        place->status.inode == map->stale.inode && place->status.size > map->stale.size;
    map->stale_size =
        has_grown && hash_before(file, map->stale.size) == map->stale.hash ? map->stale.size : 0;
    map->place = *place;
    if (place->may_hold) {
        rp_kept_bytes_free(&map->bytes);
        map->bytes = *file;
    } else {
        follow_with_copy(&map->bytes, file, place->status.size);
        rp_kept_bytes_free(file);
    }
}

void rp_kept_perf_map_look(struct rp_observer *observer, bool only_once)
{
    struct rp_kept_perf_map *map = &observer->perf_map;
    struct rp_recorder *recorder = observer->recorder;
    if (!recorder->has_generated_code || (only_once && map->window == recorder->window))
        return;
    uint64_t inode = map->place.status.inode, stale_size = map->stale_size;
    struct rp_perf_map_place place;
    struct rp_kept_bytes file;
    open_map(observer, &place, &file);
    find_birth(observer, place.birth_ns);
    map->is_gone = file.fd < 0;
    if (!map->is_gone)
        keep(map, &place, &file);
    const struct rp_sys_status *known = &map->place.status;
    if (map->window != recorder->window || known->inode != inode || map->stale_size != stale_size)
        rp_window_write(&recorder->output.writer, perf_map,
                        known->inode ? map->place.path : place.path, known->device, known->inode,
                        place.user, map->birth_epoch_ns, map->stale_size);
    map->window = recorder->window;
}

bool rp_kept_perf_map_needs_names(const struct rp_kept_perf_map *map)
{
    bool is_in_reach = !map->is_gone && !map->place.is_private;
    return map->place.status.inode != 0 &&
           map->place.status.size <= (is_in_reach ? SMALL_SIZE : MAX_SEARCHED_SIZE);
}

/* A line without its end may be half written, and is left out. */
static void search_lines(struct rp_memory *bytes, uint64_t offset, struct rp_name_search *search)
{
    char *text = search->scratch;
    bool is_at_start = true;
    for (size_t size; search->budget >= 0 &&
                      (size = rp_memory_read(bytes, offset, text, RP_SEARCH_SCRATCH_SIZE));) {
        char *at = text;
        for (char *end; (end = memchr(at, '\n', size - (size_t)(at - text))); at = end + 1) {
            struct rp_perf_map_line line;
            *end = '\0';
            if (is_at_start && rp_perf_map_line_parse(at, &line))
                rp_name_search_offer(
                    search, line.start, line.size,
                    (struct rp_found_name){
                        .offset = offset + (size_t)(line.name - text),
                        .length = (uint32_t)RP_MIN(line.name_length, MAX_NAME_LENGTH)});
            is_at_start = true;
        }
        is_at_start = at != text;
        size_t used = is_at_start ? (size_t)(at - text) : size;
        offset += used;
        search->budget -= (int64_t)used;
    }
}

struct rp_kept_bytes *rp_kept_perf_map_search(struct rp_observer *observer,
                                              struct rp_name_search *search,
                                              struct rp_kept_bytes *opened)
{
    struct rp_kept_perf_map *map = &observer->perf_map;
    struct rp_kept_bytes *bytes = &map->bytes;
    struct rp_perf_map_place place;
    if (bytes->fd < 0 && bytes->copy_size < map->place.status.size) {
        open_map(observer, &place, opened);
        bytes = opened;
    }
    search_lines(&bytes->memory, map->stale_size, search);
    return bytes;
}
