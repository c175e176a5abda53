#include "exporter/symbolizer/dwarf/split.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/symbolizer/debug_folders.h"
#include "exporter/symbolizer/elf_file.h"

#define INDEX_HEADER_SIZE 16
#define MAX_INDEX_COLUMNS 16

/* `name` stands beside `neighbour`, unless that is NULL. */
static bool open_sections(struct rp_lazy_files *files, const char *neighbour, const char *name,
                          struct rp_dwarf_sections *sections)
{
    char path[PATH_MAX];
    struct rp_elf_file file = {0};
    *sections = (struct rp_dwarf_sections){0};
    errno = 0;
    if (snprintf(path, sizeof path, "%.*s%s", neighbour ? rp_folder_length(neighbour) : 0,
                 neighbour ? neighbour : "", name) < PATH_MAX &&
        rp_elf_file_open(&file, path, ""))
        rp_elf_file_add_dwarf(&file, files, sections, true);
    rp_elf_file_close(&file);
    files->has_lost_file |= rp_failure_is_transient(errno);
    return sections->of[RP_DWARF_INFO].size > 0;
}

/* Takes the unit only if it has the skeleton's id. */
static bool adopt(struct rp_unit *skeleton, const struct rp_dwarf_sections *sections)
{
    struct rp_dwarf_file *file = calloc(1, sizeof *file);
    rp_dwarf_has_memory(skeleton, file != NULL);
    if (!file)
        return false;
    *file = (struct rp_dwarf_file){.context = skeleton->file->context, .sections = *sections};
    rp_dwarf_list_units(file);
    for (size_t i = 0; i < file->units.count; i++) {
        struct rp_unit *unit = &file->units.items[i];
        struct rp_die first;
        unit->skeleton = skeleton;
        if (rp_unit_prepare(unit, &first) && unit->split_id == skeleton->split_id)
            skeleton->split = unit;
        rp_unit_forget_abbrevs(unit);
    }
    if (skeleton->split) {
        skeleton->split_file = file;
        return true;
    }
    free(file->units.items);
    free(file);
    return false;
}

static uint64_t index_number(struct rp_span index, uint64_t offset, unsigned size)
{
    uint64_t number;
    return rp_span_number(index, offset, size, &number) ? number : 0;
}

/* A package's index is a hash table from ids to rows, which count from 1. */
static uint64_t find_row(struct rp_span index, uint64_t slots, uint64_t id)
{
    uint64_t slot = id, step = id >> 32 | 1;
    for (uint64_t tries = 0; tries < slots; tries++, slot += step) {
        slot &= slots - 1;
        uint64_t row = index_number(index, INDEX_HEADER_SIZE + 8 * slots + 4 * slot, 4);
        if (row == 0 || index_number(index, INDEX_HEADER_SIZE + 8 * slot, 8) == id)
            return row;
    }
    return 0;
}

static enum rp_dwarf_section section_of_column(uint64_t version, uint64_t column)
{
    switch (column) {
    case 1:
        return RP_DWARF_INFO;
    case 3:
        return RP_DWARF_ABBREV;
    case 6:
        return RP_DWARF_STR_OFFSETS;
    default:
        return column == 8 && version == 5 ? RP_DWARF_RNGLISTS : RP_DWARF_SECTION_COUNT;
    }
}

/* A row says which part of each section is the unit's: first come all offsets, then all sizes. */
static bool adopt_from_package(struct rp_unit *skeleton, struct rp_dwarf_sections package)
{
    struct rp_span index = package.of[RP_DWARF_CU_INDEX];
    uint64_t version = index_number(index, 0, 2), columns = index_number(index, 4, 4);
    uint64_t rows = index_number(index, 8, 4), slots = index_number(index, 12, 4);
    uint64_t row = find_row(index, slots, skeleton->split_id);
    if (row == 0 || row > rows || columns > MAX_INDEX_COLUMNS)
        return false;
    for (uint64_t i = 0, table = INDEX_HEADER_SIZE + 12 * slots; i < columns; i++) {
        enum rp_dwarf_section kind =
            section_of_column(version, index_number(index, table + 4 * i, 4));
        if (kind != RP_DWARF_SECTION_COUNT)
            package.of[kind] = rp_span_part(
                package.of[kind], index_number(index, table + 4 * (row * columns + i), 4),
                index_number(index, table + 4 * ((rows + row) * columns + i), 4));
    }
    return adopt(skeleton, &package);
}

static void add_package(struct rp_split_search *search, struct rp_unit *skeleton, const char *path)
{
    struct rp_dwarf_sections package;
    if (open_sections(skeleton->file->context->files, NULL, path, &package))
        rp_dwarf_has_memory(skeleton, rp_array_push(&search->packages, package));
}

static void find_packages(struct rp_split_search *search, struct rp_unit *skeleton)
{
    search->has_sought_packages = true;
    char beside[PATH_MAX];
    for (size_t i = 0; i < RP_COUNT(search->paths); i++)
        if (*search->paths[i] &&
            snprintf(beside, sizeof beside, "%s.dwp", search->paths[i]) < PATH_MAX)
            add_package(search, skeleton, beside);
    size_t cursor = 0;
    for (const char *path;
         (path = rp_debug_folders_next(search->search->folders, RP_PACKAGE_KEY, &cursor));)
        add_package(search, skeleton, path);
}

static bool adopt_from_file(struct rp_unit *skeleton, const char *neighbour, const char *name)
{
    struct rp_dwarf_sections sections;
    return open_sections(skeleton->file->context->files, neighbour, name, &sections) &&
           adopt(skeleton, &sections);
}

static bool find_file(struct rp_split_search *search, struct rp_unit *skeleton, const char *name)
{
    struct rp_buffer folder = {0};
    if (*name != '/' && rp_unit_append_text(skeleton, RP_DWARF_INFO, skeleton->folder, &folder))
        rp_buffer_append(&folder, "/", 1);
    bool is_found = rp_dwarf_has_memory(skeleton, !folder.failed) &&
                    adopt_from_file(skeleton, folder.data, name);
    rp_buffer_free(&folder);
    const char *base = name + rp_folder_length(name), *path;
    for (size_t i = 0; !is_found && i < RP_COUNT(search->paths); i++)
        is_found = *search->paths[i] && (adopt_from_file(skeleton, search->paths[i], name) ||
                                         adopt_from_file(skeleton, search->paths[i], base));
    for (size_t cursor = 0;
         !is_found && (path = rp_debug_folders_next(search->search->folders, base, &cursor));)
        is_found = adopt_from_file(skeleton, NULL, path);
    return is_found;
}

void rp_split_find(struct rp_split_search *search, struct rp_unit *skeleton)
{
    skeleton->has_sought_split = true;
    if (!search->has_sought_packages)
        find_packages(search, skeleton);
    for (size_t i = 0; i < search->packages.count; i++)
        if (adopt_from_package(skeleton, search->packages.items[i]))
            return;
    struct rp_buffer name = {0};
    if (rp_unit_append_text(skeleton, RP_DWARF_INFO, skeleton->split_name, &name) &&
        !find_file(search, skeleton, name.data))
        rp_dwarf_report(skeleton->file->context,
                        "is split, and neither its .dwp file nor its %.200s was found",
                        name.data + rp_folder_length(name.data));
    rp_dwarf_has_memory(skeleton, !name.failed);
    rp_buffer_free(&name);
}
