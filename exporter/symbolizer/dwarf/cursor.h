/*
 * A cursor reads DWARF's little-endian numbers from a span. Once a read fails, it stays failed and
 * gives zeros, so a caller checks once, at the end. The whole DWARF reader is built on it.
 */
#ifndef RP_EXPORTER_SYMBOLIZER_DWARF_CURSOR_H
#define RP_EXPORTER_SYMBOLIZER_DWARF_CURSOR_H

#include <string.h>

#include "base/macros.h"
#include "exporter/symbolizer/lazy_files.h"

struct rp_cursor {
    struct rp_span span;
    uint64_t offset; /* may be set freely */
    bool failed;
    uint64_t buffered_at;
    size_t buffered;
    uint8_t bytes[512];
};

void rp_cursor_start(struct rp_cursor *cursor, struct rp_span span, uint64_t offset);

/* For rp_cursor_byte. */
bool rp_cursor_fill(struct rp_cursor *cursor);

static inline uint8_t rp_cursor_byte(struct rp_cursor *cursor)
{
    if (cursor->offset - cursor->buffered_at >= cursor->buffered && !rp_cursor_fill(cursor))
        return 0;
    return cursor->bytes[cursor->offset++ - cursor->buffered_at];
}

/* For the next two, whose usual cases are the reader's innermost loop. */
uint64_t rp_cursor_fixed_slowly(struct rp_cursor *cursor, unsigned size);
uint64_t rp_cursor_leb_slowly(struct rp_cursor *cursor, uint8_t first, bool is_signed);

/* Of up to 8 bytes. */
static inline uint64_t rp_cursor_fixed(struct rp_cursor *cursor, unsigned size)
{
    uint64_t at = cursor->offset - cursor->buffered_at, number;
    if (at >= cursor->buffered || at + sizeof number > cursor->buffered || size > sizeof number)
        return rp_cursor_fixed_slowly(cursor, size);
    memcpy(&number, cursor->bytes + at, sizeof number);
    cursor->offset += size;
    return RP_FROM_LITTLE_ENDIAN(64, number) &
           (size < sizeof number ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX);
}

static inline uint64_t rp_cursor_uleb(struct rp_cursor *cursor)
{
    uint8_t first = rp_cursor_byte(cursor);
    return first < 0x80 ? first : rp_cursor_leb_slowly(cursor, first, false);
}

int64_t rp_cursor_sleb(struct rp_cursor *cursor);

/* Fails past the span's end, so that no length can lead backwards. */
void rp_cursor_skip(struct rp_cursor *cursor, uint64_t size);

/* Returns whether the text was not empty. */
bool rp_cursor_skip_text(struct rp_cursor *cursor);

/* Reads the length that starts a unit or a table. Returns where that ends, or 0 on failure. */
uint64_t rp_cursor_length(struct rp_cursor *cursor, uint8_t *offset_size);

/* One number from a table. False when it cannot be read. */
bool rp_span_number(struct rp_span span, uint64_t offset, unsigned size, uint64_t *number);

#endif
