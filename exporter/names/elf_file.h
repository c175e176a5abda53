/*
 * ELF files that may be replaced or cut short at any moment. They are read, never mapped, since
 * a mapped file that shrinks raises SIGBUS.
 */
#ifndef RP_EXPORTER_NAMES_ELF_FILE_H
#define RP_EXPORTER_NAMES_ELF_FILE_H

#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "spool/format/window_records.h"

#define RP_BUILD_ID_SIZE 129 /* 64 bytes in hex, and a NUL */

/* A zeroed one is closed. */
struct rp_elf_file {
    Elf *elf;
    int fd; /* -1 when it has none */
    void *image;
};

/* Returns a descriptor, or -1. Never opens a device or waits for a FIFO. */
int rp_open_regular_file(const char *path, struct stat *status);

/* Takes the descriptor, which may be -1. With a build id that is not empty, the file must have it.
 */
bool rp_elf_file_adopt(struct rp_elf_file *file, int fd, const char *build_id);

/* Finds the very file that the process had loaded. */
bool rp_elf_file_open_module(struct rp_elf_file *file, const struct rp_module_record *module,
                             uint64_t process_id);

/* Closes the descriptor. What has been read stays valid, and nothing more can be. */
void rp_elf_file_detach(struct rp_elf_file *file);
void rp_elf_file_close(struct rp_elf_file *file);

/* NULL when it is absent or has no contents in this file. */
Elf_Scn *rp_elf_section(Elf *elf, const char *name);

/* Lower-case hex; empty when there is none or it is too long. */
void rp_format_build_id(const void *bytes, ssize_t size, char hex[RP_BUILD_ID_SIZE]);

/* For an errno value. Looking for a file that is not there leaves such a value in errno. */
bool rp_failure_may_pass(int cause);

#endif
