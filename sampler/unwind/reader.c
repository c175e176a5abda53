#include "sampler/unwind/reader.h"

void rp_reader_start(struct rp_reader *reader, struct rp_memory *memory, uint64_t address)
{
    reader->memory = memory;
    reader->address = address;
    reader->failed = false;
    reader->buffer_address = reader->buffer_size = 0;
    reader->read_size = sizeof reader->buffer;
}

uint8_t rp_read_byte(struct rp_reader *reader)
{
    if (!reader->failed && reader->address - reader->buffer_address >= reader->buffer_size) {
        reader->buffer_address = reader->address;
        reader->buffer_size =
            rp_memory_read(reader->memory, reader->address, reader->buffer, reader->read_size);
        reader->failed = reader->buffer_size == 0;
    }
    return reader->failed ? 0 : reader->buffer[reader->address++ - reader->buffer_address];
}

uint64_t rp_read_unsigned(struct rp_reader *reader, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)rp_read_byte(reader) << (8 * i);
    return value;
}

static int64_t extend_sign(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1 < 63 ? bits - 1 : 63);
    return (int64_t)((value ^ sign) - sign);
}

int64_t rp_read_signed(struct rp_reader *reader, unsigned size)
{
    return extend_sign(rp_read_unsigned(reader, size), 8 * size);
}

static uint64_t read_leb(struct rp_reader *reader, unsigned *bits)
{
    uint64_t value = 0;
    for (*bits = 0; *bits < 64;) {
        uint8_t byte = rp_read_byte(reader);
        value |= (uint64_t)(byte & 127) << *bits;
        *bits += 7;
        if (byte < 128)
            return value;
    }
    reader->failed = true;
    return 0;
}

uint64_t rp_read_uleb(struct rp_reader *reader)
{
    unsigned bits;
    return read_leb(reader, &bits);
}

int64_t rp_read_sleb(struct rp_reader *reader)
{
    unsigned bits;
    uint64_t value = read_leb(reader, &bits);
    return extend_sign(value, bits);
}

uint64_t rp_read_pointer(struct rp_reader *reader, uint8_t encoding)
{
    enum { ABSOLUTE = 0, LEB = 1, DATA8 = 4, SIGNED = 8, APPLICATION = 0x70 };
    unsigned application = encoding & APPLICATION, format = encoding & RP_EH_FORMAT & ~SIGNED;
    uint64_t base = application == RP_EH_PCREL ? reader->address : 0;
    if ((application != 0 && application != RP_EH_PCREL) || format > DATA8) {
        reader->failed = true;
        return 0;
    }
    if (format == LEB)
        return base + (encoding & SIGNED ? (uint64_t)rp_read_sleb(reader) : rp_read_uleb(reader));
    unsigned size = format == ABSOLUTE ? 8 : 1u << (format - 1);
    return base + (encoding & SIGNED ? (uint64_t)rp_read_signed(reader, size)
                                     : rp_read_unsigned(reader, size));
}
