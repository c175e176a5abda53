/* A form says how an attribute's value is stored. Units and line tables read values with these. */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_FORMS_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_FORMS_H

#include "exporter/symbolizer/dwarf/cursor.h"

#define RP_FORM_IMPLICIT_CONSTANT 0x21 /* its value stands in the abbreviation */

/* What a value's number means. */
enum rp_value_kind {
    RP_VALUE_ABSENT,
    RP_VALUE_OTHER,
    RP_VALUE_CONSTANT,
    RP_VALUE_ADDRESS,
    RP_VALUE_ADDRESS_INDEX,
    RP_VALUE_RANGES_INDEX,
    RP_VALUE_UNIT_REFERENCE,
    RP_VALUE_FILE_REFERENCE,
    RP_VALUE_SHARED_REFERENCE,
    RP_VALUE_TEXT_IN_PLACE, /* the number is where it starts */
    RP_VALUE_STRING,
    RP_VALUE_STRING_INDEX,
    RP_VALUE_LINE_STRING,
    RP_VALUE_SHARED_STRING,
};

struct rp_value {
    enum rp_value_kind kind;
    uint64_t number;
};

struct rp_encoding {
    uint8_t version, offset_size, address_size;
};

struct rp_form {
    uint8_t kind; /* of its values: absent when the form is unknown */
    int8_t size;  /* in bytes, or negative when that depends on the value */
};

struct rp_form rp_form_describe(uint64_t number, struct rp_encoding encoding);

struct rp_value rp_form_read(struct rp_cursor *cursor, struct rp_form form,
                             struct rp_encoding encoding);

#endif
