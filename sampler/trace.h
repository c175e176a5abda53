/* A trace is one stack, which the observer hands to the recorder on the sampler's thread. */
#ifndef RP_SAMPLER_TRACE_H
#define RP_SAMPLER_TRACE_H

#include "sampler/labels.h"
#include "sampler/modules.h"

#define RP_MAX_FRAMES 256

/* The address of a frame, with no module, that stands for RP_MARKER_LOST_FRAMES. */
#define RP_LOST_FRAMES_ADDRESS UINT64_MAX

struct rp_frame {
    struct rp_module *module; /* NULL for generated code */
    uint64_t address;         /* as in a frame record */
    uint32_t function_offset;
};

struct rp_trace {
    size_t count;
    enum rp_marker root; /* none when it reaches the thread's first function */
    size_t labels_size;
    enum rp_wait wait; /* of a blocked thread, with the holder as in a state record */
    uint32_t holder;
    struct rp_frame frames[RP_MAX_FRAMES]; /* the leaf first */
    char labels[RP_MAX_LABEL_SNAPSHOT];    /* the thread's, at the time; not set by the unwinder */
};

#endif
