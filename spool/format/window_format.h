/*
 * These definitions give the bytes of a window file, as docs/reference/formats.md does. The writer
 * on the sampler's thread and the reader in the service share them.
 */
#ifndef RP_SPOOL_FORMAT_WINDOW_FORMAT_H
#define RP_SPOOL_FORMAT_WINDOW_FORMAT_H

#include <stddef.h>

#include "spool/format/window_records.h"

#define RP_WINDOW_MAGIC "RPWINDOW"
#define RP_WINDOW_MAGIC_SIZE 8
#define RP_WINDOW_VERSION 1
#define RP_WINDOW_HEADER_SIZE 12

/* Stored number, name, and the fields of its struct in order: n is a number, s a string. */
#define RP_RECORDS(X)                                                                              \
    X(1, begin, "nnnnnnsssssn")                                                                    \
    X(2, tag, "s")                                                                                 \
    X(3, note, "s")                                                                                \
    X(4, session, "ssnnn")                                                                         \
    X(5, module, "nnnnssnnssnn")                                                                   \
    X(6, frame, "nnnnn")                                                                           \
    X(7, thread, "nnns")                                                                           \
    X(8, rename, "nsn")                                                                            \
    X(9, clock, "nnnn")                                                                            \
    X(10, running, "nnnnnn")                                                                       \
    X(11, state, "nnnnnnnnnn")                                                                     \
    X(12, checkpoint, "nnnnn")                                                                     \
    X(13, loss, "nn")                                                                              \
    X(14, label, "nss")                                                                            \
    X(15, view, "nnss")                                                                            \
    X(16, event, "nssnnnn")                                                                        \
    X(17, offset, "n")                                                                             \
    X(18, cpu_flag, "n")                                                                           \
    X(19, stop, "s")                                                                               \
    X(20, source, "sn")                                                                            \
    X(21, symbol, "nnns")                                                                          \
    X(22, perf_map, "snnnnn")

#define RP_RECORD_TYPE(number, name, fields) RP_RECORD_##name = (number),
enum rp_record_type { RP_RECORDS(RP_RECORD_TYPE) };

#define RP_RECORD_MEMBER(number, name, fields) struct rp_##name##_record name;
union rp_record {
    RP_RECORDS(RP_RECORD_MEMBER)
};

/* Every field takes this much room in its struct. */
#define RP_FIELD_SIZE 8

/* The type's fields, or NULL for a type that this release does not know. */
const char *rp_record_fields(uint64_t type);

#endif
