/*
 * This decides whose code a frame is, from where its module and its source lie. The table of
 * functions calls it, on any thread. docs/reference/functions.md gives the rules in words.
 */
#ifndef RP_TOOLS_REPORT_ORIGIN_H
#define RP_TOOLS_REPORT_ORIGIN_H

#include "tools/report/frame_names.h"

enum rp_origin {
    RP_ORIGIN_OWN,
    RP_ORIGIN_DEPENDENCY,
    RP_ORIGIN_RUNTIME, /* the C library, or a language's own */
    RP_ORIGIN_PROFILER,
    RP_ORIGIN_ROOT, /* the entry point, or the marker of a stack that lacks its callers */
};

struct rp_module_origin {
    enum rp_origin origin;
    bool holds_libc; /* it is linked statically */
};

/* What one profile as a whole says of its program. It points into that profile. */
struct rp_origins {
    struct rp_module_origin *modules; /* by mapping id */
    /* The folders of Go's standard library, and of a program that was built in a package cache. */
    struct rp_folder {
        const char *path;
        size_t length;
    } go_root, main_package;
};

/* False without memory. Free `modules` afterwards. */
bool rp_origins_survey(struct rp_origins *origins, const struct rp_profile *profile);

enum rp_origin rp_origin_of(const struct rp_origins *origins, uint32_t mapping,
                            const struct rp_named_frame *frame);

/* module_origin.c: sets each mapping's `origin`. */
void rp_origins_judge_modules(struct rp_module_origin *modules, const struct rp_profile *profile);
bool rp_module_is_runtime(const char *path);

#endif
