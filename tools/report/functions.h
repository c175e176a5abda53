/*
 * The table of functions decides which frames of some profiles are one function, and labels each
 * function so that no two read alike. The reports, `why` and the viewer each fill one, on one
 * thread. docs/reference/functions.md gives the rules in words.
 *
 * A sighting is what some frames say of their function. Sightings have ids that count from 1, and
 * a function's id is that of its most telling sighting.
 */
#ifndef RP_TOOLS_REPORT_FUNCTIONS_H
#define RP_TOOLS_REPORT_FUNCTIONS_H

#include "tools/report/origin.h"

/* What a sighting's file is, from the least telling to the most. */
enum rp_source {
    RP_SOURCE_NONE,
    RP_SOURCE_UNIT,     /* the compiled file's name, from a symbol table */
    RP_SOURCE_LINE,     /* that of one of its lines */
    RP_SOURCE_DECLARED, /* that of its start line */
};

struct rp_sighting {
    /* Strings. A build is a build id, or else a mapping's path and size. */
    uint32_t name, symbol, file, module, build;
    uint32_t start_line;
    uint16_t source, is_inlined;
    /* The above are its key. */
    enum rp_origin origin;
    uint32_t stem; /* a string that all versions of its module share */
    bool has_build_id;
    struct rp_merges inputs;
    uint64_t first_offset, last_offset; /* in the module's file */
    /* Once settled. Only a function's own sighting has a label. */
    uint32_t function, signature, label;
};

/* A zeroed one is empty. */
struct rp_functions {
    RP_ARRAY(struct rp_sighting) sightings;
    struct rp_intern_table keys;
    struct rp_intern_table files; /* pairs of a build and a file */
    RP_ARRAY(struct rp_merges) file_inputs;
    struct rp_intern_table shared_stems; /* of libraries of which one process had two */
    uint32_t input_count;
    struct rp_profile text; /* its `failed` says that memory ran out anywhere */
};

/* The sightings of one profile's frames. A zeroed one is empty. */
struct rp_frames {
    uint32_t *sightings; /* location N has those from ends[N - 1] up to ends[N], outermost first */
    size_t *ends;
    uint32_t no_stack; /* stands for the frames of a sample that has none */
};

/* Both return false without memory. Free the frames whatever the result. */
bool rp_functions_add(struct rp_functions *functions, const struct rp_profile *profile,
                      struct rp_frames *frames);
/* Call it once, after the last profile. */
bool rp_functions_settle(struct rp_functions *functions);

void rp_frames_free(struct rp_frames *frames);
void rp_functions_free(struct rp_functions *functions);

static inline struct rp_sighting *rp_sighting(const struct rp_functions *functions, uint32_t id)
{
    return &functions->sightings.items[id - 1];
}

static inline const char *rp_functions_string(const struct rp_functions *functions, uint32_t id)
{
    return rp_profile_string(&functions->text, id);
}

/* The name as the profile has it, which other functions may share. "" for the id 0. */
static inline const char *rp_function_name(const struct rp_functions *functions, uint32_t id)
{
    return id ? rp_functions_string(functions, rp_sighting(functions, id)->name) : "";
}

/* Once settled: the function of any sighting. */
static inline struct rp_sighting *rp_function_of(const struct rp_functions *functions, uint32_t id)
{
    return rp_sighting(functions, rp_sighting(functions, id)->function);
}

/* Once settled: the name to show, as in "tally (parse.c)". "" for the id 0. */
static inline const char *rp_function_label(const struct rp_functions *functions, uint32_t id)
{
    return id ? rp_functions_string(functions, rp_function_of(functions, id)->label) : "";
}

#endif
