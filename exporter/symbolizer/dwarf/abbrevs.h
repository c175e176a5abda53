/*
 * An abbreviation gives the layout of the entries that have its code. This reads a unit's table of
 * them, only as far as the codes that are asked for, into a form that is quick to pass over.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_ABBREVS_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_ABBREVS_H

#include "exporter/symbolizer/dwarf/forms.h"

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

/* The attributes that are read: a name here, and DWARF's number. */
#define RP_ATTRIBUTES(X)                                                                           \
    X(SIBLING, 0x01)                                                                               \
    X(NAME, 0x03)                                                                                  \
    X(LINES, 0x10)                                                                                 \
    X(LOW_PC, 0x11)                                                                                \
    X(HIGH_PC, 0x12)                                                                               \
    X(LANGUAGE, 0x13)                                                                              \
    X(FOLDER, 0x1b)                                                                                \
    X(ORIGIN, 0x31)                                                                                \
    X(DECL_COLUMN, 0x39)                                                                           \
    X(DECL_FILE, 0x3a)                                                                             \
    X(DECL_LINE, 0x3b)                                                                             \
    X(SPECIFICATION, 0x47)                                                                         \
    X(RANGES, 0x55)                                                                                \
    X(CALL_FILE, 0x58)                                                                             \
    X(CALL_LINE, 0x59)                                                                             \
    X(LINKAGE_NAME, 0x6e)                                                                          \
    X(STRINGS_BASE, 0x72)                                                                          \
    X(ADDRESS_BASE, 0x73)                                                                          \
    X(RANGES_BASE, 0x74)                                                                           \
    X(SPLIT_NAME, 0x76)                                                                            \
    X(SPLIT_ID, 0x2131)

/* Vendors' numbers for the same, from before DWARF had them. */
#define RP_OLDER_ATTRIBUTES(X)                                                                     \
    X(LINKAGE_NAME, 0x2007) X(SPLIT_NAME, 0x2130) X(RANGES_BASE, 0x2132) X(ADDRESS_BASE, 0x2133)

#define RP_ATTRIBUTE_ID(id, number) RP_AT_##id,
enum rp_attribute { RP_ATTRIBUTES(RP_ATTRIBUTE_ID) RP_AT_COUNT };

/* One attribute, or a run of those that are not wanted. */
struct rp_field {
    struct rp_form form;
    uint8_t attribute; /* RP_AT_COUNT when it is not wanted */
    uint32_t constant; /* an implicit value, or the number of an unknown form */
};

struct rp_abbrev {
    uint32_t first_field;
    uint32_t present; /* a bit for each attribute. Only the tags above have any. */
    uint16_t field_count, tag;
    int16_t size; /* of its entries' values, or negative when that varies */
    bool has_children;
};

/* Zero it, and set its offset. */
struct rp_abbrevs {
    uint64_t offset;                  /* of the next */
    RP_ARRAY(struct rp_abbrev) codes; /* a tag of 0 marks an unused one */
    RP_ARRAY(struct rp_field) fields;
    bool is_out_of_memory;
};

/* Reads on until it meets the code. NULL when the table ends first. */
const struct rp_abbrev *rp_abbrevs_read_to(struct rp_abbrevs *abbrevs, struct rp_span section,
                                           struct rp_encoding encoding, uint64_t code);

size_t rp_abbrevs_memory(const struct rp_abbrevs *abbrevs);

#endif
