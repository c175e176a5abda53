#include "exporter/symbolizer/dwarf/cursor.h"

#define WIDE_FORMAT 0xffffffff
#define MAX_LEB_BITS 70

void rp_cursor_start(struct rp_cursor *cursor, struct rp_span span, uint64_t offset)
{
    cursor->span = span;
    cursor->offset = offset;
    cursor->failed = false;
    cursor->buffered_at = cursor->buffered = 0;
}

static void fail(struct rp_cursor *cursor)
{
    cursor->failed = true;
    cursor->buffered = 0;
}

bool rp_cursor_fill(struct rp_cursor *cursor)
{
    if (cursor->failed)
        return false;
    cursor->buffered_at = cursor->offset;
    cursor->buffered =
        rp_span_read(cursor->span, cursor->offset, cursor->bytes, sizeof cursor->bytes);
    cursor->failed = cursor->buffered == 0;
    return !cursor->failed;
}

uint64_t rp_cursor_fixed_slowly(struct rp_cursor *cursor, unsigned size)
{
    uint64_t number = 0;
    for (unsigned i = 0; i < size && i < sizeof number; i++)
        number |= (uint64_t)rp_cursor_byte(cursor) << 8 * i;
    return number;
}

uint64_t rp_cursor_leb_slowly(struct rp_cursor *cursor, uint8_t first, bool is_signed)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < MAX_LEB_BITS; shift += 7) {
        uint8_t byte = shift == 0 ? first : rp_cursor_byte(cursor);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        return is_signed && (byte & 0x40) && shift < 57 ? number | UINT64_MAX << (shift + 7)
                                                        : number;
    }
    fail(cursor);
    return 0;
}

int64_t rp_cursor_sleb(struct rp_cursor *cursor)
{
    return (int64_t)rp_cursor_leb_slowly(cursor, rp_cursor_byte(cursor), true);
}

void rp_cursor_skip(struct rp_cursor *cursor, uint64_t size)
{
    if (cursor->offset > cursor->span.size || size > cursor->span.size - cursor->offset)
        fail(cursor);
    else
        cursor->offset += size;
}

bool rp_cursor_skip_text(struct rp_cursor *cursor)
{
    uint64_t start = cursor->offset;
    while (rp_cursor_byte(cursor) != 0)
        continue;
    return !cursor->failed && cursor->offset > start + 1;
}

uint64_t rp_cursor_length(struct rp_cursor *cursor, uint8_t *offset_size)
{
    uint64_t length = rp_cursor_fixed(cursor, 4);
    *offset_size = length == WIDE_FORMAT ? 8 : 4;
    if (length == WIDE_FORMAT)
        length = rp_cursor_fixed(cursor, 8);
    if (!cursor->failed && length > cursor->span.size - cursor->offset)
        fail(cursor);
    return cursor->failed ? 0 : cursor->offset + length;
}

bool rp_span_number(struct rp_span span, uint64_t offset, unsigned size, uint64_t *number)
{
    struct rp_cursor cursor;
    rp_cursor_start(&cursor, rp_span_part(span, offset, size), 0);
    *number = rp_cursor_fixed(&cursor, size);
    return !cursor.failed;
}
