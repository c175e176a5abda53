/*
 * Libraries with one stem, such as a/plugin.so and b/plugin.so, pass for versions of each other
 * until one process is seen to run both.
 */
#include <stdlib.h>

#include "tools/report/code_paths.h"
#include "tools/report/function_steps.h"

struct search {
    struct rp_functions *functions;
    const struct rp_profile *profile;
    const uint32_t *stems;
    struct rp_intern_table keys;
    RP_ARRAY(uint32_t) paths; /* the first that came with each key */
};

/* Returns whether the key came with another path before. */
static bool is_contested(struct search *search, const uint64_t key[3], uint32_t mapping)
{
    uint32_t path = search->profile->mappings.items[mapping - 1].filename;
    uint32_t id = rp_functions_intern(search->functions, &search->keys, key, 3 * sizeof *key);
    if (id > search->paths.count)
        search->functions->text.failed |= !rp_array_push(&search->paths, path);
    return !search->functions->text.failed && search->paths.items[id - 1] != path;
}

static uint32_t mapping_at(const struct rp_profile *profile, uint32_t stack)
{
    return rp_profile_location(profile, rp_profile_stack(profile, stack).location).mapping;
}

static void visit_sample(struct search *search, struct rp_sample sample, const bool *is_library,
                         struct rp_intern_table *visited)
{
    const struct rp_profile *profile = search->profile;
    struct rp_functions *functions = search->functions;
    const struct rp_label *label =
        rp_profile_find_label(profile, sample.labels, RP_LABEL_PROCESS_ID);
    uint64_t process = !label ? 0 : label->text ? label->text : (uint64_t)label->number;
    uint64_t visit[] = {process, sample.stack};
    uint32_t known = rp_intern_table_count(visited);
    if ((!label && profile->merge_count > 1) ||
        rp_functions_intern(functions, visited, visit, sizeof visit) <= known)
        return;
    /* Two containers may have one process id, so the executable must be the same too. */
    uint32_t executable = 0;
    for (uint32_t at = sample.stack; at; at = rp_profile_stack(profile, at).callers)
        if (mapping_at(profile, at) && !is_library[mapping_at(profile, at)])
            executable = mapping_at(profile, at);
    for (uint32_t at = sample.stack; at; at = rp_profile_stack(profile, at).callers) {
        uint32_t mapping = mapping_at(profile, at), stem = search->stems[mapping];
        if (is_library[mapping] &&
            is_contested(search, (uint64_t[]){stem, process, executable}, mapping))
            rp_functions_intern(functions, &functions->shared_stems, &stem, sizeof stem);
    }
}

void rp_functions_find_shared_stems(struct rp_functions *functions,
                                    const struct rp_profile *profile, const uint32_t *stems)
{
    struct search search = {functions, profile, .stems = stems};
    struct rp_intern_table visited = {0};
    bool *is_library = rp_functions_allocate(functions, profile->mappings.count, sizeof(bool));
    bool is_possible = false;
    for (uint32_t id = 1; is_library && id <= profile->mappings.count; id++) {
        const char *path = rp_profile_string(profile, profile->mappings.items[id - 1].filename);
        is_library[id] = rp_module_is_library(path) || rp_module_is_runtime(path);
        is_possible |=
            is_library[id] && is_contested(&search, (uint64_t[]){stems[id], 0, UINT64_MAX}, id);
    }
    for (size_t i = 0; is_possible && i < profile->samples.count && !functions->text.failed; i++)
        visit_sample(&search, profile->samples.items[i], is_library, &visited);
    free(is_library);
    free(search.paths.items);
    rp_intern_table_free(&search.keys);
    rp_intern_table_free(&visited);
}
