#include "spool/format/window_format.h"

#define CHECK_LAYOUT(number, name, fields)                                                         \
    _Static_assert(sizeof(struct rp_##name##_record) == (sizeof(fields) - 1) * RP_FIELD_SIZE,      \
                   "the fields of " #name " do not match its struct");
RP_RECORDS(CHECK_LAYOUT)

const char *rp_record_fields(uint64_t type)
{
#define FIELDS(number, name, fields) [number] = (fields),
    static const char *const table[] = {RP_RECORDS(FIELDS)};
    return type < sizeof table / sizeof *table ? table[type] : NULL;
}

#define NAME(id, name) name,

const char *rp_marker_name(uint64_t marker)
{
    static const char *const names[] = {"[unknown]", RP_MARKERS(NAME)};
    return names[marker < RP_MARKER_COUNT ? marker : RP_MARKER_NONE];
}

const char *rp_loss_name(enum rp_loss loss)
{
    static const char *const names[] = {RP_LOSSES(NAME)};
    return names[loss];
}

const char *rp_wait_name(enum rp_wait wait)
{
    static const char *const names[] = {"", "", "", "", RP_WAITS(NAME)};
    return names[wait];
}
