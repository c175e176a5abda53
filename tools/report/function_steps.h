/* The steps that fill and settle a table of functions, which run on its caller's thread. */
#ifndef RP_TOOLS_REPORT_FUNCTION_STEPS_H
#define RP_TOOLS_REPORT_FUNCTION_STEPS_H

#include "tools/report/functions.h"

/* function_table.c: these record a lack of memory. The first turns a buffer into a string. */
uint32_t rp_functions_take(struct rp_functions *functions, struct rp_buffer *text);
uint32_t rp_functions_intern(struct rp_functions *functions, struct rp_intern_table *table,
                             const void *key, size_t size);
void *rp_functions_allocate(struct rp_functions *functions, size_t count, size_t size);

/* shared_stems.c: takes the stem of each mapping, by id. */
void rp_functions_find_shared_stems(struct rp_functions *functions,
                                    const struct rp_profile *profile, const uint32_t *stems);

/* namesakes.c: sets each sighting's `function` and `signature`. */
void rp_functions_group(struct rp_functions *functions);

/* labels.c: sets each function's `label`. */
void rp_functions_label(struct rp_functions *functions);

/* One of several sightings with one name, and what follows from it. */
struct rp_namesake {
    struct rp_sighting *seen;
    enum rp_source source; /* the sighting's, unless its file says nothing of the function */
    uint32_t module, base_name;
    uint32_t mark;  /* where nothing else does, it tells two functions of one build apart */
    uint32_t depth; /* of a closure: the lines from the start of the function around it, plus 1 */
    uint32_t rank, peer_count; /* among its build's namesakes with that base name */
    bool is_rust, is_go, is_piece, is_included;
    bool is_unique; /* its language allows a module only one with that name and signature */
};

#define RP_APART (-1)

/* likeness.c: RP_APART, 0 if nothing joins the two, and else the more the likelier they are one. */
int rp_likeness(const struct rp_functions *functions, const struct rp_namesake *a,
                const struct rp_namesake *b);
bool rp_is_same_version(const struct rp_sighting *a, const struct rp_sighting *b);

#endif
