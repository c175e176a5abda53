/*
 * The DWARF reader's own types, and the functions that read a file's units and their entries
 * (DIEs). Only this folder uses them. No file is trusted: whatever is damaged reads as absent.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_UNIT_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_UNIT_H

#include "exporter/symbolizer/binary.h"
#include "exporter/symbolizer/dwarf/forms.h"
#include "exporter/symbolizer/dwarf/sections.h"

enum rp_tag {
    RP_TAG_CLASS = 0x02,
    RP_TAG_ENUMERATION = 0x04,
    RP_TAG_BLOCK = 0x0b,
    RP_TAG_COMPILE_UNIT = 0x11,
    RP_TAG_STRUCTURE = 0x13,
    RP_TAG_UNION = 0x17,
    RP_TAG_INLINED_CALL = 0x1d,
    RP_TAG_MODULE = 0x1e,
    RP_TAG_FUNCTION = 0x2e,
    RP_TAG_NAMESPACE = 0x39,
    RP_TAG_PARTIAL_UNIT = 0x3c,
    RP_TAG_SKELETON_UNIT = 0x4a,
};

/* The attributes that are read: a name here, DWARF 5's number, and an older one for the same. */
#define RP_ATTRIBUTES(X)                                                                           \
    X(SIBLING, 0x01, 0)                                                                            \
    X(NAME, 0x03, 0)                                                                               \
    X(LINES, 0x10, 0)                                                                              \
    X(LOW_PC, 0x11, 0)                                                                             \
    X(HIGH_PC, 0x12, 0)                                                                            \
    X(LANGUAGE, 0x13, 0)                                                                           \
    X(FOLDER, 0x1b, 0)                                                                             \
    X(ORIGIN, 0x31, 0)                                                                             \
    X(DECL_COLUMN, 0x39, 0)                                                                        \
    X(DECL_FILE, 0x3a, 0)                                                                          \
    X(DECL_LINE, 0x3b, 0)                                                                          \
    X(SPECIFICATION, 0x47, 0)                                                                      \
    X(RANGES, 0x55, 0)                                                                             \
    X(CALL_FILE, 0x58, 0)                                                                          \
    X(CALL_LINE, 0x59, 0)                                                                          \
    X(LINKAGE_NAME, 0x6e, 0x2007)                                                                  \
    X(STRINGS_BASE, 0x72, 0)                                                                       \
    X(ADDRESS_BASE, 0x73, 0x2133)                                                                  \
    X(RANGES_BASE, 0x74, 0x2132)                                                                   \
    X(SPLIT_NAME, 0x76, 0x2130)                                                                    \
    X(SPLIT_ID, 0x2131, 0)

#define RP_ATTRIBUTE_ID(id, ...) RP_AT_##id,
enum rp_attribute { RP_ATTRIBUTES(RP_ATTRIBUTE_ID) RP_AT_COUNT };

/* What all the files of one module share. */
struct rp_dwarf_context {
    struct rp_lazy_files *files;
    rp_ranges code;              /* the sections that hold instructions */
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
    bool is_prepared, has_lines, has_sought_split;
    /* These come from its first entry, once it is prepared. */
    uint16_t language;
    uint64_t base_address, address_base, strings_base, ranges_base, lines_offset, split_id;
    struct rp_value folder, split_name;
    /* With split DWARF, the skeleton has the addresses and lines, and the split unit the rest. */
    struct rp_unit *skeleton;
    struct rp_dwarf_file *split_file;
    struct rp_unit *split;
    /* These are worked out on first use, and may be forgotten between two lookups. */
    struct rp_abbrevs *abbrevs;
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

/* Reads the header of each unit. */
void rp_dwarf_list_units(struct rp_dwarf_file *file);

/* Reads the unit's first entry, and what it says of the unit. */
bool rp_unit_prepare(struct rp_unit *unit, struct rp_die *first);
void rp_unit_forget_abbrevs(struct rp_unit *unit);

/* The skeleton, or else the unit itself. */
struct rp_unit *rp_unit_in_binary(struct rp_unit *unit);

/* For a cursor that cannot leave the unit. */
struct rp_span rp_unit_span(const struct rp_unit *unit);

/* Only entries with one of the tags above get values. False at the unit's end, or on damage. */
bool rp_die_read(struct rp_unit *unit, struct rp_cursor *cursor, struct rp_die *die);
bool rp_die_at(struct rp_unit *unit, uint64_t offset, struct rp_die *die);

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
