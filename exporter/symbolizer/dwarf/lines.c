#include "exporter/symbolizer/dwarf/lines.h"

#include <stdlib.h>
#include <string.h>

#include "exporter/symbolizer/dwarf/addresses.h"

#define ROWS_BETWEEN_CHECKPOINTS 128
#define MAX_COLUMNS 16
#define MAX_PATHS (1 << 20)
#define MAX_CHECKPOINTS (1 << 21)

enum opcode {
    EXTENDED = 0,
    COPY = 1,
    ADVANCE_ADDRESS = 2,
    ADVANCE_LINE = 3,
    SET_FILE = 4,
    SET_COLUMN = 5,
    ADD_CONSTANT_TO_ADDRESS = 8,
    ADD_TWO_BYTES_TO_ADDRESS = 9,
};
enum extended_opcode { END_SEQUENCE = 1, SET_ADDRESS = 2 };
enum column { PATH = 1, FOLDER_NUMBER = 2 };

/* Of a file or a folder. */
struct path {
    struct rp_value name;
    uint64_t folder;
};
typedef RP_ARRAY(struct path) paths;

struct row {
    uint64_t address, next_offset; /* where the program goes on */
    struct rp_source_line source;
    bool ends_sequence;
};

struct rp_lines {
    bool is_readable;
    struct rp_encoding encoding;
    uint64_t program, end; /* the program moves on as its rows are indexed */
    uint8_t address_step, line_range, opcode_base;
    int8_t line_base;
    uint8_t quotients[UINT8_MAX + 1]; /* by line_range: dividing would take most of the time */
    uint8_t operand_counts[UINT8_MAX + 1];
    paths folders, files;
    rp_ranges stretches; /* each value is the index of the checkpoint at its start */
    RP_ARRAY(struct row) checkpoints;
    size_t counted_bytes;
};

static void count_memory(struct rp_unit *unit)
{
    struct rp_lines *lines = unit->lines;
    size_t size =
        sizeof *lines + (lines->folders.capacity + lines->files.capacity) * sizeof(struct path) +
        rp_ranges_memory(&lines->stretches) + lines->checkpoints.capacity * sizeof(struct row);
    unit->file->context->index_bytes += size - lines->counted_bytes;
    lines->counted_bytes = size;
}

void rp_lines_forget(struct rp_unit *unit)
{
    struct rp_lines *lines = unit->lines;
    if (!lines)
        return;
    unit->file->context->index_bytes -= lines->counted_bytes;
    free(lines->folders.items);
    free(lines->files.items);
    free(lines->stretches.items);
    free(lines->checkpoints.items);
    free(lines);
    unit->lines = NULL;
}

static bool add_path(struct rp_unit *unit, paths *list, struct path path)
{
    return rp_dwarf_may_add(unit->file->context, list->count, MAX_PATHS) &&
           rp_dwarf_has_memory(unit, rp_array_push(list, path));
}

/* Before DWARF 5, number 0 is not in the table: as a folder, it is the compiler's. */
static bool read_old_paths(struct rp_unit *unit, struct rp_cursor *cursor, paths *list,
                           bool are_files)
{
    struct path path = {0};
    while (add_path(unit, list, path)) {
        path.name = (struct rp_value){RP_VALUE_TEXT_IN_PLACE, cursor->offset};
        if (!rp_cursor_skip_text(cursor))
            return !cursor->failed;
        if (!are_files)
            continue;
        path.folder = rp_cursor_uleb(cursor);
        rp_cursor_uleb(cursor); /* its time and its size */
        rp_cursor_uleb(cursor);
    }
    return false;
}

static bool read_paths(struct rp_unit *unit, struct rp_cursor *cursor, paths *list)
{
    uint64_t columns[MAX_COLUMNS];
    struct rp_form forms[MAX_COLUMNS];
    size_t width = rp_cursor_byte(cursor);
    if (width > MAX_COLUMNS)
        return false;
    for (size_t i = 0; i < width; i++) {
        columns[i] = rp_cursor_uleb(cursor);
        forms[i] = rp_form_describe(rp_cursor_uleb(cursor), unit->lines->encoding);
    }
    for (uint64_t count = rp_cursor_uleb(cursor); count > 0; count--) {
        struct path path = {0};
        uint64_t start = cursor->offset;
        for (size_t i = 0; i < width; i++) {
            struct rp_value value = rp_form_read(cursor, forms[i], unit->lines->encoding);
            if (value.kind == RP_VALUE_ABSENT)
                return false;
            if (columns[i] == PATH)
                path.name = value;
            else if (columns[i] == FOLDER_NUMBER)
                path.folder = value.number;
        }
        if (cursor->failed || cursor->offset == start || !add_path(unit, list, path))
            return false;
    }
    return !cursor->failed;
}

static bool read_header(struct rp_unit *unit)
{
    struct rp_lines *lines = unit->lines;
    struct rp_cursor cursor;
    rp_cursor_start(&cursor, unit->file->sections.of[RP_DWARF_LINE], unit->lines_offset);
    lines->end = rp_cursor_length(&cursor, &lines->encoding.offset_size);
    cursor.span.size = lines->end;
    uint64_t version = rp_cursor_fixed(&cursor, 2);
    lines->encoding.version = (uint8_t)version;
    lines->encoding.address_size = unit->encoding.address_size;
    rp_cursor_skip(&cursor, version >= 5 ? 2 : 0);
    lines->program = rp_cursor_fixed(&cursor, lines->encoding.offset_size);
    lines->program += cursor.offset;
    lines->address_step = rp_cursor_byte(&cursor);
    rp_cursor_skip(&cursor, version >= 4 ? 2 : 1);
    lines->line_base = (int8_t)rp_cursor_byte(&cursor);
    lines->line_range = rp_cursor_byte(&cursor);
    lines->opcode_base = rp_cursor_byte(&cursor);
    for (unsigned i = 1; i < lines->opcode_base; i++)
        lines->operand_counts[i] = rp_cursor_byte(&cursor);
    if (version < 2 || version > 5 || lines->line_range == 0 || lines->opcode_base == 0)
        return false;
    for (unsigned i = lines->line_range; i <= UINT8_MAX; i++)
        lines->quotients[i] = lines->quotients[i - lines->line_range] + 1;
    return version >= 5 ? read_paths(unit, &cursor, &lines->folders) &&
                              read_paths(unit, &cursor, &lines->files)
                        : read_old_paths(unit, &cursor, &lines->folders, false) &&
                              read_old_paths(unit, &cursor, &lines->files, true);
}

static struct rp_lines *open_table(struct rp_unit *unit)
{
    if (!unit->lines && unit->has_lines) {
        unit->lines = calloc(1, sizeof *unit->lines);
        rp_dwarf_has_memory(unit, unit->lines != NULL);
        if (!unit->lines)
            return NULL;
        unit->lines->is_readable = read_header(unit);
        count_memory(unit);
        if (!unit->lines->is_readable)
            rp_dwarf_report(unit->file->context, "has a line table that rumprof cannot read");
    }
    return unit->lines && unit->lines->is_readable ? unit->lines : NULL;
}

/* Returns whether that ends the sequence. */
static bool run_extended(struct rp_cursor *cursor, struct row *row)
{
    uint64_t size = rp_cursor_uleb(cursor), start = cursor->offset;
    uint8_t opcode = size > 0 ? rp_cursor_byte(cursor) : 0;
    if (opcode == SET_ADDRESS)
        row->address = rp_cursor_fixed(cursor, (unsigned)(size - 1));
    cursor->offset = start;
    rp_cursor_skip(cursor, size);
    return opcode == END_SEQUENCE;
}

/* Returns whether that completes a row. */
static inline bool run(const struct rp_lines *lines, struct rp_cursor *cursor, struct row *row)
{
    unsigned opcode = rp_cursor_byte(cursor);
    if (opcode >= lines->opcode_base) {
        opcode -= lines->opcode_base;
        unsigned steps = lines->quotients[opcode];
        row->address += (uint64_t)steps * lines->address_step;
        row->source.line += (uint32_t)lines->line_base + opcode - steps * lines->line_range;
        return true;
    }
    if (opcode == SET_COLUMN) { /* the most common by far */
        rp_cursor_uleb(cursor);
        return false;
    }
    if (opcode == EXTENDED)
        return row->ends_sequence = run_extended(cursor, row);
    if (opcode == ADVANCE_ADDRESS)
        row->address += rp_cursor_uleb(cursor) * lines->address_step;
    else if (opcode == ADVANCE_LINE)
        row->source.line += (uint32_t)rp_cursor_sleb(cursor);
    else if (opcode == SET_FILE)
        row->source.file = (uint32_t)rp_cursor_uleb(cursor);
    else if (opcode == ADD_CONSTANT_TO_ADDRESS)
        row->address +=
            (uint64_t)lines->quotients[UINT8_MAX - lines->opcode_base] * lines->address_step;
    else if (opcode == ADD_TWO_BYTES_TO_ADDRESS)
        row->address += rp_cursor_fixed(cursor, 2);
    else
        for (unsigned i = 0; i < lines->operand_counts[opcode]; i++)
            rp_cursor_uleb(cursor);
    return opcode == COPY;
}

static inline bool next_row(const struct rp_lines *lines, struct rp_cursor *cursor, struct row *row)
{
    if (row->ends_sequence)
        *row = (struct row){.source = {1, 1}};
    while (cursor->offset < lines->end && !cursor->failed) {
        if (run(lines, cursor, row)) {
            row->next_offset = cursor->offset;
            return !cursor->failed;
        }
    }
    return false;
}

static void add_stretch(struct rp_unit *unit, const struct row *first, uint64_t end)
{
    struct rp_lines *lines = unit->lines;
    struct rp_range range = {first->address, end, lines->checkpoints.count, 0};
    if (range.start < range.end &&
        rp_dwarf_may_add(unit->file->context, range.value, MAX_CHECKPOINTS))
        rp_dwarf_has_memory(unit, rp_array_push(&lines->checkpoints, *first) &&
                                      rp_array_push(&lines->stretches, range));
}

/*
 * A sequence is the rows of one section. Only its start tells whether the linker dropped that.
 * Returns whether it holds the address.
 */
static bool index_sequence(struct rp_unit *unit, struct rp_cursor *cursor, uint64_t address)
{
    struct rp_lines *lines = unit->lines;
    struct row row = {.ends_sequence = true};
    bool is_live = next_row(lines, cursor, &row) && rp_unit_is_live(unit, row.address);
    struct row first = row;
    uint64_t start = row.address;
    for (size_t count = 1; !row.ends_sequence && next_row(lines, cursor, &row); count++) {
        if (is_live && (row.ends_sequence || count % ROWS_BETWEEN_CHECKPOINTS == 0)) {
            add_stretch(unit, &first, row.address);
            first = row;
        }
    }
    lines->program = cursor->failed ? lines->end : cursor->offset;
    return is_live && start <= address && address < row.address;
}

bool rp_lines_find(struct rp_unit *unit, uint64_t address, struct rp_source_line *found)
{
    struct rp_lines *lines = open_table(unit);
    if (!lines)
        return false;
    struct rp_cursor cursor;
    struct rp_span table = rp_span_part(unit->file->sections.of[RP_DWARF_LINE], 0, lines->end);
    const struct rp_range *stretch = rp_ranges_find(&lines->stretches, address);
    if (!stretch && lines->program < lines->end) {
        rp_cursor_start(&cursor, table, lines->program);
        while (lines->program < lines->end && !index_sequence(unit, &cursor, address))
            continue;
        rp_ranges_sort(&lines->stretches);
        count_memory(unit);
        stretch = rp_ranges_find(&lines->stretches, address);
    }
    if (!stretch)
        return false;
    struct row row = lines->checkpoints.items[stretch->value];
    rp_cursor_start(&cursor, table, row.next_offset);
    do
        *found = row.source;
    while (next_row(lines, &cursor, &row) && !row.ends_sequence && row.address <= address);
    return true;
}

/* Adds a part to the path that begins at `start`. An absolute part takes the place of the others.
 */
static bool join(struct rp_unit *unit, enum rp_dwarf_section home, struct rp_value part,
                 size_t start, struct rp_buffer *path)
{
    size_t before = path->size;
    if (before > start && path->data[before - 1] != '/')
        rp_buffer_append(path, "/", 1);
    size_t at = path->size;
    bool is_added = rp_unit_append_text(unit, home, part, path) && path->size > at;
    if (is_added && path->data[at] == '/') {
        memmove(path->data + start, path->data + at, path->size - at);
        path->size -= at - start;
    }
    path->size = is_added ? path->size : before;
    rp_buffer_append(path, "", 0);
    return is_added;
}

bool rp_lines_append_file(struct rp_unit *unit, uint64_t number, struct rp_buffer *out)
{
    unit = rp_unit_in_binary(unit);
    const struct rp_lines *lines = open_table(unit);
    if (!lines || number >= lines->files.count)
        return false;
    struct path file = lines->files.items[number];
    struct rp_value folder = file.folder < lines->folders.count
                                 ? lines->folders.items[file.folder].name
                                 : (struct rp_value){0};
    size_t start = out->size;
    /* A compiler's folder that is itself relative was rewritten for a reproducible build. */
    if (join(unit, RP_DWARF_INFO, unit->folder, start, out) && out->data[start] != '/' &&
        folder.kind != RP_VALUE_ABSENT)
        out->size = start;
    join(unit, RP_DWARF_LINE, folder, start, out);
    bool is_named = join(unit, RP_DWARF_LINE, file.name, start, out);
    out->size = is_named ? out->size : start;
    rp_buffer_append(out, "", 0);
    return is_named;
}
