/* This turns a capture into a trace, on the sampler's thread, once the other thread runs again. */
#ifndef RP_SAMPLER_MACH_FRAMES_H
#define RP_SAMPLER_MACH_FRAMES_H

#include "sampler/mach/capture.h"

#define RP_MACH_CACHED_SITES 2048

/* Zeroed at first, but for its modules. */
struct rp_mach_frames {
    struct rp_modules *modules;
    struct rp_mach_site {
        uint64_t address, function;
        uint32_t module_serial;
        bool is_return;
    } sites[RP_MACH_CACHED_SITES]; /* addresses that were found to be good */
};

/* Sets all of `trace` but its labels. */
void rp_mach_frames_resolve(struct rp_mach_frames *frames, struct rp_mach_capture *capture,
                            struct rp_trace *trace);

#endif
