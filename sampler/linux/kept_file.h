/*
 * This is what the sampler keeps of a module's file, so that its frames have names whatever becomes
 * of its path: the open file where that harms nobody, and otherwise a copy of its symbols. A keeper
 * decides which, for this process or for another. All of it runs on the sampler's thread.
 */
#ifndef RP_SAMPLER_LINUX_KEPT_FILE_H
#define RP_SAMPLER_LINUX_KEPT_FILE_H

#include "sampler/linux/kept_bytes.h"
#include "sampler/linux/mapped_file.h"
#include "sampler/linux/name_search.h"

struct rp_kept_file {
    struct rp_kept_bytes bytes; /* the file, or its symbols and then their strings, or nothing */
    size_t copied_symbols_size;
    struct rp_sys_status status; /* of the file as it ran */
    bool is_private;             /* `real_path` may mean something else to the exporter */
    char held_path[64];
    char real_path[RP_MAPPED_PATH_SIZE];
};

/* These two copy a table of symbols: the file's best, and the exported ones as they are loaded. */
bool rp_kept_file_copy_symbols(struct rp_kept_file *kept, int fd);
bool rp_kept_file_copy_exports(struct rp_kept_file *kept, struct rp_memory *memory,
                               const struct rp_elf_image *image);

/* `is_awaited`: the exporter will come while a held file is still open. */
bool rp_kept_file_needs_names(const struct rp_kept_file *kept, bool is_awaited);

/* For addresses in a process that has the file at `bias`. The names are in kept->bytes. */
void rp_kept_file_search(struct rp_kept_file *kept, uint64_t bias, struct rp_name_search *search);

struct rp_file_keeper {
    /* A stack has met the module for the first time. It sets `kept`, and the paths in the record.
     */
    void (*keep)(struct rp_file_keeper *keeper, struct rp_module *module,
                 const struct rp_elf_image *image, bool is_permanent);
    /* Also for a module that `keep` never saw. */
    void (*release)(struct rp_file_keeper *keeper, struct rp_module *module);
};

/* The table of modules has these two. */

/*
 * Releases the files of libraries that have been unloaded for a whole window. Sets `needs_names` in
 * each module, and returns whether any does.
 */
bool rp_modules_end_window(struct rp_modules *modules, uint64_t window, bool is_awaited);
/* For a thread that is about to lose its descriptors. */
void rp_modules_release_files(struct rp_modules *modules);

#endif
