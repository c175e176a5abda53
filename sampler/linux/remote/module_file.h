/*
 * A module file is the file behind a module of a process outside. All processes share one cache of
 * them, from which address spaces read code and unwind tables, on the observer's thread. A file is
 * never mapped, since its owner can shorten it.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_MODULE_FILE_H
#define RP_SAMPLER_LINUX_REMOTE_MODULE_FILE_H

#include "base/clock.h"
#include "sampler/linux/kept_file.h"
#include "sampler/linux/remote/identity.h"
#include "spool/format/window_records.h"

#define RP_VDSO_PATH "[vdso]"
#define RP_MAX_COMPARED_BYTES 4096
/* A file stays this long after its last user, so that the exporter still finds a held one. */
#define RP_MODULE_FILE_KEPT_NS (300 * RP_SECOND)

struct rp_module_file;

/* What a host says, or its memory shows, of a file. */
struct rp_file_claim {
    int folder;                         /* its /proc/PID, or negative */
    const struct rp_identity *identity; /* in case the folder no longer tells */
    uint64_t bias;
    const char *path;
    const uint8_t *header; /* the first bytes, as they are mapped */
    size_t header_size;
};

/* If no file has those bytes, the result has only them. NULL: not our kind of ELF, or no memory. */
struct rp_module_file *rp_module_file_get(const struct rp_file_claim *claim);
/* Keeps a file that a host has open, for when it is asked for and has no path. `fd` stays open. */
void rp_module_file_take_offer(int fd, const struct rp_identity *identity);
/* Accepts NULL. */
void rp_module_file_release(struct rp_module_file *file);
/* Forgets the files that have had no user for long enough. */
void rp_module_files_expire(int64_t now_ns);

/* `memory` has the file at `bias`. False if it has no code. */
bool rp_module_file_image(const struct rp_module_file *file, struct rp_memory *memory,
                          uint64_t bias, struct rp_elf_image *image);
/* For a process of `user`'s. The strings last as long as the file has a user. */
void rp_module_file_describe(const struct rp_module_file *file, uid_t user,
                             struct rp_module_record *record);
/* NULL for the vDSO. */
struct rp_kept_file *rp_module_file_kept(struct rp_module_file *file);
/* Copies the symbols of a file that is not held, from `memory` if need be. */
void rp_module_file_keep_names(struct rp_module_file *file, struct rp_memory *memory,
                               const struct rp_elf_image *image);

bool rp_module_file_is_go(const struct rp_module_file *file);

/* From here on, addresses are the file's own, without a bias. */

/* Where its .eh_frame_hdr is, or 0. */
uint64_t rp_module_file_tables(struct rp_module_file *file);
/* Where the index of its other tables is, or 0. The first call builds it. */
uint64_t rp_module_file_index(struct rp_module_file *file);
/* As rp_memory_read, of the read-only segments and the index. */
size_t rp_module_file_read(struct rp_module_file *file, uint64_t address, void *bytes, size_t size);
/* Whether `memory` has the file's first bytes where `bias` would put them. */
bool rp_module_file_is_mapped(const struct rp_module_file *file, struct rp_memory *memory,
                              uint64_t bias);

#endif
