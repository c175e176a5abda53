/*
 * This is what the table of modules needs and offers when its process is another one. The address
 * space in sampler/linux/remote is the other side, and both run on the observer's thread.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_MODULES_H
#define RP_SAMPLER_LINUX_REMOTE_MODULES_H

#include "sampler/linux/elf_image.h"
#include "sampler/modules.h"

struct rp_remote_modules {
    uint64_t generation; /* stands in for the loader's, and moves when we hear of new code */
    bool has_ended;      /* its memory is gone, so what was last found there stays true */
    /* Called once a round at most, for as long as it leaves the loader's state at 0. */
    void (*find_roots)(struct rp_remote_modules *remote, struct rp_module_roots *roots);
    /* Completes a module that was found in the loader's list. It may keep an earlier `tables`. */
    void (*find_file)(struct rp_remote_modules *remote, struct rp_module *module,
                      const struct rp_elf_image *image);
};

/* A module that is known without the loader's list: a root, or one that the stub has listed. */
struct rp_added_module {
    struct rp_elf_image image;
    struct rp_memory *memory;   /* holds its build id */
    uint64_t hash, generation;  /* as in a module event */
    uint64_t modified_epoch_ns; /* of its file, or 0 */
    bool is_permanent, is_executable, is_loader;
};

/* Returns the module if it is new to the table. The caller then completes it, as find_file does. */
struct rp_module *rp_modules_add(struct rp_modules *modules, const struct rp_added_module *added);

/* The stub has listed a module again. */
void rp_modules_relist(struct rp_modules *modules, uint64_t bias, uint64_t hash,
                       uint64_t generation);

/* As rp_modules_find, but it looks for no new module. */
struct rp_module *rp_modules_find_known(struct rp_modules *modules, uint64_t address);

#endif
