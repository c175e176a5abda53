/* Reads a 64-bit Mach-O file or dSYM, thin or fat, which is never trusted. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "exporter/symbolizer/debug_folders.h"
#include "exporter/symbolizer/dwarf/dwarf.h"

#define MAX_TABLE_SIZE (512 * RP_MIB)
#define MAX_SLICES 64
#define MAX_DWARF_SECTIONS 32
#define UUID_SIZE 16
#define NAME_SIZE 16

/* The format's numbers. A fat file's header is big-endian, and the images are little-endian. */
#define THIN_MAGIC 0xfeedfacf
#define FAT_MAGIC 0xcafebabe
#define WIDE_FAT_MAGIC 0xcafebabf
#define HOLDS_INSTRUCTIONS 0x80000400
#define DSYM_TYPE 0xa
enum { SYMBOL_TABLE = 0x2, SEGMENT = 0x19, UUID = 0x1b, FUNCTION_STARTS = 0x26 };
enum { HEADER_SIZE = 32, SEGMENT_SIZE = 72, SECTION_SIZE = 80, SYMBOL_SIZE = 16 };
enum { EXTERNAL = 0x01, IN_SECTION = 0x0e, KIND_MASK = 0xee, DEBUG_FUNCTION = 0x24 };

struct extent {
    uint64_t offset, size;
};

struct image {
    int fd;
    struct extent whole;                    /* in the file */
    struct extent symbols, strings, starts; /* in the image */
    uint64_t text_address;
    rp_ranges code; /* the sections that hold instructions */
    struct dwarf_section {
        char name[NAME_SIZE + 1];
        struct extent extent;
    } dwarf[MAX_DWARF_SECTIONS];
    size_t dwarf_count;
    char uuid[RP_BUILD_ID_SIZE];
    bool is_dsym, is_out_of_memory;
};

static uint32_t u32(const char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return RP_FROM_LITTLE_ENDIAN(32, value);
}

static uint64_t u64(const char *bytes)
{
    return (uint64_t)u32(bytes + 4) << 32 | u32(bytes);
}

static uint64_t big_endian(const char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return value;
}

static bool holds(struct extent outer, struct extent inner)
{
    return inner.offset <= outer.size && inner.size <= outer.size - inner.offset;
}

/* A part of the image and a NUL, to be freed. NULL when it is not all there. */
static char *load(struct image *image, struct extent part)
{
    if (!holds(image->whole, part) || part.size > MAX_TABLE_SIZE)
        return NULL;
    char *bytes = calloc(part.size + 1, 1);
    image->is_out_of_memory |= !bytes;
    if (bytes && pread(image->fd, bytes, part.size, (off_t)(image->whole.offset + part.offset)) ==
                     (ssize_t)part.size)
        return bytes;
    free(bytes);
    return NULL;
}

static void add_range(struct image *image, rp_ranges *ranges, uint64_t start, uint64_t end)
{
    struct rp_range range = {.start = start, .end = end};
    image->is_out_of_memory |= start < end && !rp_array_push(ranges, range);
}

static void read_segment(struct image *image, const char *segment, size_t size)
{
    if (memcmp(segment + 8, "__TEXT", sizeof "__TEXT") == 0)
        image->text_address = u64(segment + 24);
    size_t count = RP_MIN(u32(segment + 64), (size - SEGMENT_SIZE) / SECTION_SIZE);
    bool is_dwarf = memcmp(segment + 8, "__DWARF", sizeof "__DWARF") == 0;
    for (const char *section = segment + SEGMENT_SIZE; count-- > 0; section += SECTION_SIZE) {
        struct dwarf_section found = {.extent = {u32(section + 48), u64(section + 40)}};
        memcpy(found.name, section, NAME_SIZE);
        if (u32(section + 64) & HOLDS_INSTRUCTIONS)
            add_range(image, &image->code, u64(section + 32),
                      u64(section + 32) + found.extent.size);
        else if (is_dwarf && image->dwarf_count < MAX_DWARF_SECTIONS &&
                 holds(image->whole, found.extent))
            image->dwarf[image->dwarf_count++] = found;
    }
}

static void read_command(struct image *image, const char *command, size_t size)
{
    uint32_t kind = u32(command);
    if (kind == SEGMENT && size >= SEGMENT_SIZE) {
        read_segment(image, command, size);
    } else if (kind == UUID && size >= 8 + UUID_SIZE) {
        rp_format_build_id(command + 8, UUID_SIZE, image->uuid);
    } else if (kind == FUNCTION_STARTS && size >= 16) {
        image->starts = (struct extent){u32(command + 8), u32(command + 12)};
    } else if (kind == SYMBOL_TABLE && size >= 24) {
        image->symbols =
            (struct extent){u32(command + 8), (uint64_t)u32(command + 12) * SYMBOL_SIZE};
        image->strings = (struct extent){u32(command + 16), u32(command + 20)};
    }
}

static bool read_commands(struct image *image)
{
    char *header = load(image, (struct extent){0, HEADER_SIZE});
    bool is_thin = header && u32(header) == THIN_MAGIC;
    image->is_dsym = is_thin && u32(header + 12) == DSYM_TYPE;
    size_t count = is_thin ? u32(header + 16) : 0, left = is_thin ? u32(header + 20) : 0;
    char *commands = is_thin ? load(image, (struct extent){HEADER_SIZE, left}) : NULL;
    for (const char *next = commands; next && count > 0 && left >= 8; count--) {
        size_t size = u32(next + 4);
        if (size < 8 || size > left)
            break;
        read_command(image, next, size);
        next += size;
        left -= size;
    }
    free(header);
    free(commands);
    rp_ranges_sort(&image->code);
    return is_thin && count == 0;
}

/* Takes one ULEB128 number. Returns 0, as the list's end does, for one that is damaged. */
static uint64_t take_distance(const char **next)
{
    uint64_t distance = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
        uint8_t byte = (uint8_t) * (*next)++;
        distance |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return distance;
    }
    return 0;
}

/* Each function lasts until the next, or to the end of its section. `strip` keeps this list. */
static void add_functions(struct image *image, const char *starts, rp_ranges *functions)
{
    const char *next = starts, *end = starts + image->starts.size;
    uint64_t start = image->text_address;
    for (uint64_t distance = take_distance(&next); distance > 0;) {
        start += distance;
        distance = next < end ? take_distance(&next) : 0;
        const struct rp_range *section = rp_ranges_find(&image->code, start);
        if (section)
            add_range(image, functions, start,
                      distance ? RP_MIN(start + distance, section->end) : section->end);
    }
}

/* zig leaves that list empty. Its entries for debuggers give a function's start, then its size. */
static void add_debug_functions(struct image *image, const char *table, rp_ranges *functions)
{
    for (size_t at = 0; at + 2 * SYMBOL_SIZE <= image->symbols.size; at += SYMBOL_SIZE) {
        const char *first = table + at, *second = first + SYMBOL_SIZE;
        if (first[4] == DEBUG_FUNCTION && first[5] != 0 && second[4] == DEBUG_FUNCTION &&
            second[5] == 0)
            add_range(image, functions, u64(first + 8), u64(first + 8) + u64(second + 8));
    }
}

static bool is_defined(const char *symbol)
{
    return (symbol[4] & KIND_MASK) == IN_SECTION;
}

/* A dSYM has no such list, but a symbol for every function. */
static void add_symbol_functions(struct image *image, const char *table, rp_ranges *functions)
{
    for (size_t at = 0; at < image->symbols.size; at += SYMBOL_SIZE) {
        const struct rp_range *section = rp_ranges_find(&image->code, u64(table + at + 8));
        if (section && is_defined(table + at))
            add_range(image, functions, u64(table + at + 8), section->end);
    }
    rp_ranges_compact(functions, false);
    for (size_t i = 0; i + 1 < functions->count; i++)
        functions->items[i].end = RP_MIN(functions->items[i].end, functions->items[i + 1].start);
}

/* A symbol has no size, so it names only a function that is known to start where it stands. */
static void add_names(const struct image *image, const char *table, const char *strings,
                      const rp_ranges *functions, struct rp_symbols *symbols)
{
    uint64_t names = rp_symbols_add_names(symbols, strings, image->strings.size);
    for (size_t at = 0; at < image->symbols.size && !symbols->names.failed; at += SYMBOL_SIZE) {
        const char *symbol = table + at;
        uint64_t address = u64(symbol + 8), name = u32(symbol);
        const struct rp_range *function = rp_ranges_find(functions, address);
        if (!is_defined(symbol) || name >= image->strings.size || !function ||
            function->start != address)
            continue;
        rp_symbols_add(symbols,
                       (struct rp_symbol){names + name + (strings[name] == '_'), address,
                                          function->end - address,
                                          .is_local = !(symbol[4] & EXTERNAL)},
                       0);
    }
    rp_symbols_finish(symbols);
}

static bool read_tables(struct image *image, struct rp_symbols *symbols, rp_ranges *functions)
{
    char *table = load(image, image->symbols), *strings = load(image, image->strings);
    char *starts = load(image, image->is_dsym ? (struct extent){0} : image->starts);
    bool is_whole = table && strings && starts;
    if (is_whole) {
        if (image->is_dsym)
            add_symbol_functions(image, table, functions);
        else
            add_functions(image, starts, functions);
        if (functions->count == 0)
            add_debug_functions(image, table, functions);
        rp_ranges_sort(functions);
        add_names(image, table, strings, functions, symbols);
    }
    free(table);
    free(strings);
    free(starts);
    return is_whole;
}

static void read_dwarf(const struct image *image, struct rp_binary *binary, const char *path,
                       const struct rp_debug_search *search)
{
    struct rp_dwarf_source source = {.code = &image->code, .paths = {"", ""}, .search = search};
    struct rp_lazy_file *file = rp_lazy_file_add(&binary->files, image->fd, path);
    for (const struct dwarf_section *one = image->dwarf; one < image->dwarf + image->dwarf_count;
         one++)
        rp_dwarf_sections_add(&source.sections, file, one->name,
                              (struct rp_stored_section){image->whole.offset + one->extent.offset,
                                                         one->extent.size, one->extent.size,
                                                         RP_PACKING_NONE},
                              false);
    rp_dwarf_open(binary, &source);
}

/* The images in the file: the slices of a fat one, or else the whole. Returns how many. */
static size_t list_slices(int fd, struct extent file, struct extent slices[MAX_SLICES])
{
    char header[8 + MAX_SLICES * 32] = {0};
    uint64_t magic = pread(fd, header, sizeof header, 0) > 0 ? big_endian(header, 4) : 0;
    slices[0] = file;
    if (magic != FAT_MAGIC && magic != WIDE_FAT_MAGIC)
        return magic != 0;
    size_t width = magic == FAT_MAGIC ? 4 : 8, step = magic == FAT_MAGIC ? 20 : 32, count = 0;
    for (size_t i = 0; i < RP_MIN(big_endian(header + 4, 4), MAX_SLICES); i++) {
        const char *place = header + 8 + i * step + 8;
        slices[count] = (struct extent){big_endian(place, width), big_endian(place + width, width)};
        count += holds(file, slices[count]);
    }
    return count;
}

struct request {
    struct rp_binary *binary;
    const struct rp_debug_search *search;
    char uuid[RP_BUILD_ID_SIZE];
    bool needs_dwarf;
};

/* False when the file has no sound image with that UUID. */
static bool read_file(const struct request *request, const char *path)
{
    struct rp_binary *binary = request->binary;
    struct stat status;
    int fd = rp_open_regular_file(path, &status);
    if (fd < 0)
        return false;
    struct extent slices[MAX_SLICES];
    size_t count = list_slices(fd, (struct extent){0, (uint64_t)status.st_size}, slices);
    bool is_read = false;
    for (size_t i = 0; i < count && !is_read; i++) {
        struct image image = {.fd = fd, .whole = slices[i]};
        is_read = read_commands(&image) && strcmp(image.uuid, request->uuid) == 0 &&
                  (image.dwarf_count > 0 || !request->needs_dwarf) &&
                  read_tables(&image, &binary->symbols, &binary->functions);
        if (is_read && image.dwarf_count > 0)
            read_dwarf(&image, binary, path, request->search);
        binary->layout.image_start = is_read ? image.text_address : 0;
        binary->files.is_out_of_memory |= image.is_out_of_memory;
        free(image.code.items);
    }
    close(fd);
    return is_read;
}

static bool read_any_copy(const struct request *request, const char *module_path)
{
    size_t cursor = 0;
    for (const char *path;
         (path = rp_debug_folders_next(request->search->folders, request->uuid, &cursor));)
        if (read_file(request, path))
            return true;
    char path[PATH_MAX];
    if (rp_debug_file_path(path, request->search, request->uuid) && read_file(request, path))
        return true;
    return *module_path &&
           ((snprintf(path, sizeof path, "%s.dSYM/Contents/Resources/DWARF/%s", module_path,
                      module_path + rp_folder_length(module_path)) < PATH_MAX &&
             read_file(request, path)) ||
            read_file(request, module_path));
}

/* A dSYM comes first, and then a copy that may not be stripped. */
bool rp_macho_read(struct rp_binary *binary, const struct rp_module_record *module,
                   uint64_t process_id, const struct rp_debug_search *search)
{
    (void)process_id;
    struct request request = {binary, search, .needs_dwarf = true};
    rp_normalize_build_id(module->build_id, request.uuid);
    /* The path of another user's host on Linux could lead anywhere. */
    if (strlen(request.uuid) != 2 * UUID_SIZE || module->inode != 0)
        return false;
    if (read_any_copy(&request, module->path))
        return true;
    request.needs_dwarf = false;
    return read_any_copy(&request, module->path);
}

bool rp_macho_identify(int fd, uint64_t size, struct rp_buffer *build_ids)
{
    struct extent slices[MAX_SLICES];
    size_t count = list_slices(fd, (struct extent){0, size}, slices), start = build_ids->size;
    for (size_t i = 0; i < count; i++) {
        struct image image = {.fd = fd, .whole = slices[i]};
        if (read_commands(&image) && *image.uuid)
            rp_buffer_printf(build_ids, "%s%c", image.uuid, '\0');
        build_ids->failed |= image.is_out_of_memory;
        free(image.code.items);
    }
    return build_ids->size > start;
}
