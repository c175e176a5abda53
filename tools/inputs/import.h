/*
 * Importers turn other profilers' formats into pprof, so that every command can read them. input.c
 * and list.c call them, on any thread. To add a format, write one file and list it in import.c.
 */
#ifndef RP_TOOLS_INPUTS_IMPORT_H
#define RP_TOOLS_INPUTS_IMPORT_H

#include "proto/profile.h"
#include "spool/format/entry.h"

enum rp_likelihood {
    RP_IS_NOT,
    RP_MAY_BE, /* enough for a file that the user names, but not for one in a folder */
    RP_IS,
};

struct rp_import_source {
    struct rp_bytes bytes;
    int64_t modified_epoch_ns; /* the file's. With 0, no file that it names is looked at. */
};

struct rp_importer {
    const char *name; /* ends the sentence "it is ..." */
    /* Gets at most RP_SNIFF_SIZE bytes. Neither gets a byte order mark. */
    enum rp_likelihood (*detect)(struct rp_bytes start);
    /* Fills an empty profile, whose `failed` its caller checks. */
    int (*read)(struct rp_profile *profile, const struct rp_import_source *source,
                struct rp_error *error);
};

extern const struct rp_importer rp_folded_importer, rp_v8_importer, rp_gperftools_importer;

/* The importer for a file that starts so, if it is at least that likely; else NULL. */
const struct rp_importer *rp_importer_find(struct rp_bytes start, enum rp_likelihood least);

/* Appends the bare protobuf. -EBADMSG: the source is cut or damaged. -EFBIG: it is past a limit. */
int rp_import(const struct rp_importer *importer, struct rp_import_source source,
              struct rp_buffer *pprof, struct rp_error *error);

#endif
