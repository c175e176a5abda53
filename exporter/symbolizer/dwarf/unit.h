/*
 * The DWARF reader's own types, and the functions that read a file's units and their entries
 * (DIEs). Only this folder uses them. No file is trusted: whatever is damaged reads as absent.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_UNIT_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_UNIT_H

#include "exporter/symbolizer/binary.h"
#include "exporter/symbolizer/dwarf/abbrevs.h"
#include "exporter/symbolizer/dwarf/sections.h"

/* What all the files of one module share. */
struct rp_dwarf_context {
    struct rp_lazy_files *files;
    rp_ranges code; /* the sections that hold instructions */
    uint64_t
        steps_left; /* of opening, or of this lookup. Once none is left, nothing more is read. */
    size_t index_bytes;          /* of all that units have worked out, and can forget */
    char problem[NAME_MAX + 96]; /* the first, as in rp_debug_info */
};

struct rp_unit;

struct rp_dwarf_file {
    struct rp_dwarf_context *context;
    struct rp_dwarf_sections sections;
    struct rp_dwarf_file *shared;   /* what dwz moved out of it, or NULL */
    RP_ARRAY(struct rp_unit) units; /* in order. They do not move once they are listed. */
};

struct rp_unit {
    struct rp_dwarf_file *file;
    uint64_t offset, first_die, end, abbrevs_offset;
    struct rp_encoding encoding;
    bool is_summarized; /* in .debug_aranges */
    bool is_prepared, has_lines, has_sought_split;
    /* These come from its first entry, once it is prepared. */
    uint16_t language;
    uint64_t address_base, strings_base, ranges_base, lines_offset, split_id;
    struct rp_value low_pc, folder, split_name;
    /* With split DWARF, the skeleton has the addresses and lines, and the split unit the rest. */
    struct rp_unit *skeleton;
    struct rp_dwarf_file *split_file;
    struct rp_unit *split;
    /* These are worked out on first use, and may be forgotten between two lookups. */
    struct rp_abbrevs abbrevs;
    struct rp_lines *lines;
    struct rp_functions *functions;
};

struct rp_die {
    struct rp_unit *unit;
    uint64_t offset, end; /* its children or its sibling start at the end */
    uint16_t tag;         /* 0 for the entry that ends a list of children */
    bool has_children;
    uint32_t present; /* a bit for each of the values that is set */
    struct rp_value values[RP_AT_COUNT];
};

/* Keeps the first. It ends the sentence "The debug information of FILE ...". */
void rp_dwarf_report(struct rp_dwarf_context *context, const char *format, ...) RP_PRINTF(2, 3);
#define RP_DWARF_DAMAGED "is damaged"

/* Returns `is_allocated`, and notes when it is false. */
bool rp_dwarf_has_memory(const struct rp_unit *unit, bool is_allocated);

/*
 * Counts an item that a list is about to get. A small file can claim any number of them, so this is
 * false, with a report, once the list has `limit` or the steps are used up.
 */
bool rp_dwarf_may_add(struct rp_dwarf_context *context, size_t count, size_t limit);
#define RP_DWARF_MAX_ITEMS (4 << 20)

/* Reads the header of each unit. */
void rp_dwarf_list_units(struct rp_dwarf_file *file);

/* NULL when none does, or there is no file. */
struct rp_unit *rp_dwarf_unit_holding(struct rp_dwarf_file *file, uint64_t offset);

/* Reads the unit's first entry, and what it says of the unit. */
bool rp_unit_prepare(struct rp_unit *unit, struct rp_die *first);
void rp_unit_forget_abbrevs(struct rp_unit *unit);

/* The skeleton, or else the unit itself. */
struct rp_unit *rp_unit_in_binary(struct rp_unit *unit);

/* For a cursor that cannot leave the unit. */
struct rp_span rp_unit_span(const struct rp_unit *unit);

/* False at the unit's end, or on damage. */
bool rp_die_read(struct rp_unit *unit, struct rp_cursor *cursor, struct rp_die *die);
bool rp_die_at(struct rp_unit *unit, uint64_t offset, struct rp_die *die);

/*
 * Reads on to the next function that has code. Unless it is thorough, it leaps over the children of
 * entries that allow that, and so may miss a function inside another.
 */
bool rp_die_read_to_function(struct rp_unit *unit, struct rp_cursor *cursor, bool is_thorough,
                             struct rp_die *die);

/* For a cursor at the first child of an entry. */
void rp_die_skip_children(struct rp_unit *unit, struct rp_cursor *cursor);

/* Where the entry after its children is, if it says so. Otherwise 0. */
uint64_t rp_die_sibling(const struct rp_die *die);

/* The entry that an attribute refers to, in any unit. `to` may be `from`. */
bool rp_die_follow(const struct rp_die *from, enum rp_attribute attribute, struct rp_die *to);

static inline bool rp_die_has(const struct rp_die *die, enum rp_attribute attribute)
{
    return die->present >> attribute & 1;
}

static inline struct rp_value rp_die_value(const struct rp_die *die, enum rp_attribute attribute)
{
    return rp_die_has(die, attribute) ? die->values[attribute] : (struct rp_value){0};
}

/* Appends a value of any form of string. `home` is the section that the value was read from. */
bool rp_unit_append_text(const struct rp_unit *unit, enum rp_dwarf_section home,
                         struct rp_value value, struct rp_buffer *out);
bool rp_die_append_text(const struct rp_die *die, enum rp_attribute attribute,
                        struct rp_buffer *out);

#endif
