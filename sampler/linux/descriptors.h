/*
 * The sampler's thread takes a descriptor table of its own as it starts, so that neither side can
 * close the other's files. The host's thread that starts it first asks whether that is possible.
 */
#ifndef RP_SAMPLER_LINUX_DESCRIPTORS_H
#define RP_SAMPLER_LINUX_DESCRIPTORS_H

#include <stdbool.h>

/* Changes nothing. */
bool rp_descriptors_can_be_private(void);

/* Gives the calling thread an empty table, with 0, 1 and 2 taken. */
void rp_descriptors_make_private(void);

#endif
