/* This parser reads the sizes in options, for the settings and the intake, on any thread. */
#ifndef RP_SDK_SETTINGS_SIZE_H
#define RP_SDK_SETTINGS_SIZE_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Reads 1000000, 1.5G, "512 MiB" and the like, in any case and any locale. K, M, G and T count in
 * 1024s, with or without i or iB after them; kB, MB, GB and TB count in 1000s, as for dd.
 */
bool rp_size_parse(const char *text, uint64_t *bytes);

#endif
