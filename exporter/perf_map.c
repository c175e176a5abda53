#include "exporter/perf_map.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/perf_map_line.h"
#include "base/posix.h"
#include "exporter/regular_file.h"

#define MAX_LINE 4096
/* A sparse file of any size costs its owner nothing. */
#define MAX_MAP_SIZE (1024 * RP_MIB)

void rp_perf_map_want(struct rp_perf_map *map, uint64_t address)
{
    map->failed |= !rp_array_push(&map->wanted, (struct rp_generated_name){.address = address});
}

static int compare_addresses(const void *left, const void *right)
{
    const struct rp_generated_name *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void sort_and_drop_repeats(struct rp_perf_map *map)
{
    struct rp_generated_name *items = map->wanted.items;
    qsort(items, map->wanted.count, sizeof *items, compare_addresses);
    size_t kept = 1;
    for (size_t i = 1; i < map->wanted.count; i++)
        if (items[i].address != items[kept - 1].address)
            items[kept++] = items[i];
    map->wanted.count = kept;
}

static size_t first_from(const struct rp_perf_map *map, uint64_t address)
{
    size_t low = 0;
    for (size_t step = map->wanted.count; step > 0; step /= 2)
        while (low + step <= map->wanted.count &&
               map->wanted.items[low + step - 1].address < address)
            low += step;
    return low;
}

static void apply_line(struct rp_perf_map *map, const char *text)
{
    struct rp_perf_map_line line;
    if (!rp_perf_map_line_parse(text, &line))
        return;
    for (size_t i = first_from(map, line.start);
         i < map->wanted.count && map->wanted.items[i].address - line.start < line.size; i++) {
        free(map->wanted.items[i].name);
        map->wanted.items[i].name = strndup(line.name, line.name_length);
        map->failed |= !map->wanted.items[i].name;
    }
}

/* Anyone can write to /tmp, and an earlier process may have had the same id. */
static bool is_of_host(const struct stat *status, const struct rp_perf_map_record *record)
{
    /* Root may be profiling a program that changed its user. */
    if (!record)
        return status->st_uid == geteuid() || status->st_uid == 0 || geteuid() == 0;
    if (record->inode != 0)
        return status->st_ino == record->inode && (uint64_t)status->st_dev == record->device;
    struct stat itself;
    bool is_link = lstat(record->path, &itself) != 0 || itself.st_ino != status->st_ino ||
                   itself.st_dev != status->st_dev;
    bool is_owned = status->st_uid == record->user ||
                    (status->st_uid == 0 ? status->st_mode & S_IROTH : status->st_uid == geteuid());
    return !is_link && is_owned && rp_modified_epoch_ns(status) >= record->birth_epoch_ns;
}

static FILE *open_map(uint64_t process_id, const struct rp_perf_map_record *record)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/tmp/perf-%" PRIu64 ".map", process_id);
    int fd = rp_open_regular_file(record ? record->path : path, &status);
    if (fd < 0)
        return NULL;
    bool is_usable = is_of_host(&status, record) && (uint64_t)status.st_size <= MAX_MAP_SIZE &&
                     (!record || lseek(fd, (off_t)record->stale_size, SEEK_SET) >= 0);
    FILE *file = is_usable ? fdopen(fd, "r") : NULL;
    if (!file)
        close(fd);
    return file;
}

/* A line may hold a NUL, so only the buffer's end tells whether fgets has filled it. */
static bool read_piece(FILE *file, char line[MAX_LINE], bool *is_cut)
{
    line[MAX_LINE - 1] = '\n';
    if (!fgets(line, MAX_LINE, file))
        return false;
    *is_cut = line[MAX_LINE - 1] == '\0' && line[MAX_LINE - 2] != '\n';
    return true;
}

void rp_perf_map_read(struct rp_perf_map *map, uint64_t process_id,
                      const struct rp_perf_map_record *record)
{
    if (map->wanted.count == 0)
        return;
    sort_and_drop_repeats(map);
    FILE *file = open_map(process_id, record);
    if (!file)
        return;
    char line[MAX_LINE];
    size_t long_pieces = 0; /* in case it grows meanwhile */
    for (bool at_start = true, is_cut;
         long_pieces < MAX_MAP_SIZE / MAX_LINE && read_piece(file, line, &is_cut);
         at_start = !is_cut) {
        long_pieces += is_cut;
        if (at_start)
            apply_line(map, line);
    }
    fclose(file);
}

const char *rp_perf_map_find(const struct rp_perf_map *map, uint64_t address)
{
    size_t i = first_from(map, address);
    return i < map->wanted.count && map->wanted.items[i].address == address
               ? map->wanted.items[i].name
               : NULL;
}

void rp_perf_map_free(struct rp_perf_map *map)
{
    for (size_t i = 0; i < map->wanted.count; i++)
        free(map->wanted.items[i].name);
    free(map->wanted.items);
    *map = (struct rp_perf_map){0};
}
