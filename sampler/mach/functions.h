/* Mach's table of modules also finds functions, which frames.c asks on the sampler's thread. */
#ifndef RP_SAMPLER_MACH_FUNCTIONS_H
#define RP_SAMPLER_MACH_FUNCTIONS_H

#include "sampler/modules.h"

/* As rp_mach_image_function, for a module that rp_modules_find gave. */
uint64_t rp_modules_function(struct rp_modules *modules, struct rp_module *module,
                             uint64_t address);

#endif
