/* The unwinder reads DWARF's encodings from memory through this buffer, on the sampler's thread. */
#ifndef RP_SAMPLER_UNWIND_READER_H
#define RP_SAMPLER_UNWIND_READER_H

#include "sampler/memory.h"

struct rp_reader {
    struct rp_memory *memory;
    uint64_t address; /* of the next byte; may be moved freely */
    bool failed;      /* stays set; reads then give 0 */
    uint64_t buffer_address;
    size_t buffer_size, read_size; /* the second may be lowered after the start */
    uint8_t buffer[512];
};

void rp_reader_start(struct rp_reader *reader, struct rp_memory *memory, uint64_t address);
uint8_t rp_read_byte(struct rp_reader *reader);
uint64_t rp_read_unsigned(struct rp_reader *reader, unsigned size);
int64_t rp_read_signed(struct rp_reader *reader, unsigned size);
uint64_t rp_read_uleb(struct rp_reader *reader);
int64_t rp_read_sleb(struct rp_reader *reader);

enum { RP_EH_SDATA4 = 0x0b, RP_EH_FORMAT = 0x0f, RP_EH_PCREL = 0x10, RP_EH_DATAREL = 0x30 };

/* A pointer in one of .eh_frame's encodings: absolute, or relative to its own place. */
uint64_t rp_read_pointer(struct rp_reader *reader, uint8_t encoding);

#endif
