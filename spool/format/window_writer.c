#include "spool/format/window_writer.h"

#include <string.h>

#include "base/crc32.h"
#include "base/sys.h"

#define MAX_STRING 4095
#define MAX_RECORD (21 * RP_KIB) /* five strings and some numbers */
#define RECORD_HEAD 3            /* type, then 16 bits of size */

static uint8_t *put_fixed(uint8_t *out, uint32_t value, int size)
{
    for (int i = 0; i < size; i++)
        *out++ = (uint8_t)(value >> (8 * i));
    return out;
}

static uint8_t *put_number(uint8_t *out, uint64_t value)
{
    for (; value >= 128; value >>= 7)
        *out++ = (uint8_t)(value | 128);
    *out++ = (uint8_t)value;
    return out;
}

static uint8_t *put_string(uint8_t *out, const char *text)
{
    for (size_t i = 0; text && text[i] && i < MAX_STRING; i++)
        *out++ = (uint8_t)text[i];
    *out++ = 0;
    return out;
}

void rp_window_writer_start(struct rp_window_writer *writer, int fd,
                            const struct rp_begin_record *begin)
{
    writer->fd = fd;
    writer->error = 0;
    memcpy(writer->buffer, RP_WINDOW_MAGIC, RP_WINDOW_MAGIC_SIZE);
    put_fixed(writer->buffer + RP_WINDOW_MAGIC_SIZE, RP_WINDOW_VERSION, 4);
    writer->written = writer->waiting = RP_WINDOW_HEADER_SIZE;
    rp_window_writer_add(writer, RP_RECORD_begin, begin);
}

void rp_window_writer_add(struct rp_window_writer *writer, enum rp_record_type type,
                          const void *record)
{
    if (sizeof writer->buffer - writer->waiting < MAX_RECORD)
        rp_window_writer_flush(writer);
    uint8_t *start = writer->buffer + writer->waiting, *out = start + RECORD_HEAD;
    const char *field = record;
    for (const char *kind = rp_record_fields(type); *kind; kind++, field += RP_FIELD_SIZE) {
        union {
            uint64_t number;
            const char *text;
        } value;
        memcpy(&value, field, sizeof value);
        out = *kind == 'n' ? put_number(out, value.number) : put_string(out, value.text);
    }
    start[0] = (uint8_t)type;
    put_fixed(start + 1, (uint32_t)(out - start - RECORD_HEAD), 2);
    out = put_fixed(out, rp_crc32(start, (size_t)(out - start)), 4);
    writer->waiting += (size_t)(out - start);
    writer->written += (size_t)(out - start);
}

int rp_window_writer_flush(struct rp_window_writer *writer)
{
    if (writer->error == 0)
        writer->error = rp_sys_write_all(writer->fd, writer->buffer, writer->waiting);
    writer->waiting = 0;
    return writer->error;
}
