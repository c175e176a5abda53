/*
 * Go's .debug_frame does not say where a stack ends, or which functions move to another stack. This
 * finds those functions by name, for the frame index and on the sampler's thread.
 */
#ifndef RP_SAMPLER_LINUX_GO_FRAMES_H
#define RP_SAMPLER_LINUX_GO_FRAMES_H

#include "sampler/linux/elf_section.h"

#define RP_MAX_GO_FRAMES 48

enum rp_go_frame {
    RP_GO_ORDINARY,
    RP_GO_ROOT,     /* nothing on its stack has called it */
    RP_GO_EXIT,     /* a root whose second instruction is every goroutine's last return address */
    RP_GO_MOVES_SP, /* its rules are false for a part of it */
};

struct rp_go_frames {
    bool is_go;
    size_t count;
    struct {
        uint64_t start;
        enum rp_go_frame kind;
    } functions[RP_MAX_GO_FRAMES];
};

/* `file` reads by offset. */
struct rp_go_frames rp_go_frames_find(struct rp_memory *file, const struct rp_section_ops *ops);
enum rp_go_frame rp_go_frame_at(const struct rp_go_frames *frames, uint64_t start);

#endif
