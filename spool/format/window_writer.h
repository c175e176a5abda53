/* The writer encodes records into a window file, on the sampler's thread. It never allocates. */
#ifndef RP_SPOOL_FORMAT_WINDOW_WRITER_H
#define RP_SPOOL_FORMAT_WINDOW_WRITER_H

#include "base/macros.h"
#include "spool/format/window_format.h"

struct rp_window_writer {
    int fd;
    int error;        /* the first failed write; nothing is written after it */
    uint64_t written; /* bytes, with those that still wait */
    size_t waiting;
    uint8_t buffer[36 * RP_KIB];
};

/* Starts a file with its header and first record. */
void rp_window_writer_start(struct rp_window_writer *writer, int fd,
                            const struct rp_begin_record *begin);

/* rp_window_write(writer, tag, .tag = "env:test"). A NULL string is empty; a huge one is cut. */
#define rp_window_write(writer, name, ...)                                                         \
    rp_window_writer_add(writer, RP_RECORD_##name, &(struct rp_##name##_record){__VA_ARGS__})

void rp_window_writer_add(struct rp_window_writer *writer, enum rp_record_type type,
                          const void *record);

/* Hands what waits to the kernel. Returns writer->error. */
int rp_window_writer_flush(struct rp_window_writer *writer);

#endif
