/*
 * An observer outside keeps sections on its heap, and inflates compressed ones. The cache of module
 * files uses this, on the observer's thread.
 */
#ifndef RP_SAMPLER_LINUX_REMOTE_HEAP_SECTIONS_H
#define RP_SAMPLER_LINUX_REMOTE_HEAP_SECTIONS_H

#include "sampler/linux/elf_section.h"

extern const struct rp_section_ops rp_heap_sections;

#endif
