/* Weighs whether two sightings with one name are one function. */
#include <string.h>

#include "tools/report/code_paths.h"
#include "tools/report/function_steps.h"

/* Pairs are joined from the strongest evidence down. The gaps leave room for `agreement`. */
enum {
    INCLUDED = 100, /* a line in a header may be any file's */
    UNKNOWN = 200,  /* one of the two says nothing of its source */
    COPIED = 300,   /* two modules have the code of one source */
    VERSIONS = 400, /* of one source file */
    SAME_FILE = 700,
    SAME_LINE = 800,
    CERTAIN = 900,
};
#define MAX_SHARED_FOLDERS 16

static bool overlap(struct rp_merges a, struct rp_merges b)
{
    return a.first <= b.last && b.first <= a.last;
}

/* Without a build id, only being in one profile shows it. */
bool rp_is_same_version(const struct rp_sighting *a, const struct rp_sighting *b)
{
    return a->build == b->build && (a->has_build_id || overlap(a->inputs, b->inputs));
}

static const char *file_of(const struct rp_functions *functions, const struct rp_namesake *one)
{
    return rp_functions_string(functions, one->seen->file);
}

static bool has_lines(const struct rp_namesake *one)
{
    return one->source >= RP_SOURCE_LINE;
}

static bool start_alike(const struct rp_namesake *a, const struct rp_namesake *b)
{
    return a->seen->start_line == b->seen->start_line;
}

/* Compilations may reach one header by different paths. */
static bool is_one_header(const struct rp_namesake *a, const struct rp_namesake *b)
{
    return a->is_included && a->base_name == b->base_name && start_alike(a, b);
}

/* Whether the version of `a` has the file of `b` besides its own. */
static bool has_both_files(const struct rp_functions *functions, const struct rp_sighting *a,
                           const struct rp_sighting *b)
{
    uint32_t own[] = {a->build, a->file}, other[] = {a->build, b->file};
    uint32_t first = rp_intern_table_find(&functions->files, own, sizeof own);
    uint32_t second = rp_intern_table_find(&functions->files, other, sizeof other);
    return second && (a->has_build_id || overlap(functions->file_inputs.items[first - 1],
                                                 functions->file_inputs.items[second - 1]));
}

/* Picks among namesakes in another version, where folders and lines may have moved. */
static int agreement(const struct rp_functions *functions, const struct rp_namesake *a,
                     const struct rp_namesake *b)
{
    unsigned steps = 0;
    while (steps < MAX_SHARED_FOLDERS &&
           strcmp(rp_path_tail(file_of(functions, a), steps + 1),
                  rp_path_tail(file_of(functions, b), steps + 1)) == 0)
        steps++;
    return 16 * (int)steps + 8 * (a->mark && a->mark == b->mark) +
           4 * (a->depth && a->depth == b->depth) +
           2 * (a->peer_count == b->peer_count && a->rank == b->rank) + start_alike(a, b);
}

static int of_one_file(const struct rp_functions *functions, const struct rp_namesake *a,
                       const struct rp_namesake *b)
{
    if (start_alike(a, b))
        return SAME_LINE;
    bool may_overload = a->source == RP_SOURCE_DECLARED && b->source == RP_SOURCE_DECLARED &&
                        !(a->seen->signature && b->seen->signature) &&
                        !rp_ends_with(file_of(functions, a), ".c");
    return may_overload ? RP_APART : SAME_FILE;
}

/* Here `a` is the one that says less of its source. */
static int without_source(const struct rp_namesake *a, const struct rp_namesake *b,
                          bool is_same_version)
{
    if (b->source == RP_SOURCE_NONE)
        return is_same_version ? SAME_FILE : VERSIONS + (a->mark && a->mark == b->mark);
    /* Among a build's symbols, a global one has no file, and a static one has. */
    bool is_global_and_static = is_same_version && overlap(a->seen->inputs, b->seen->inputs) &&
                                a->seen->source == RP_SOURCE_NONE && a->seen->symbol &&
                                !a->is_rust && !a->is_piece && !b->is_piece &&
                                !a->seen->is_inlined && !b->seen->is_inlined && b->seen->symbol;
    return is_global_and_static && a->seen->has_build_id ? RP_APART : UNKNOWN;
}

/* 0.1.0 gave a function's start line with each file in which it has lines. */
static bool is_fragment_of(const struct rp_functions *functions, const struct rp_namesake *part,
                           const struct rp_namesake *whole)
{
    return part->source == RP_SOURCE_DECLARED && start_alike(part, whole) && part->is_included &&
           !whole->is_included && !strstr(rp_functions_string(functions, part->base_name), ".h");
}

static bool share_code(const struct rp_sighting *a, const struct rp_sighting *b)
{
    return a->build == b->build && a->has_build_id && !a->is_inlined && !b->is_inlined &&
           a->first_offset <= b->last_offset && b->first_offset <= a->last_offset;
}

static int in_one_module(const struct rp_functions *functions, const struct rp_namesake *a,
                         const struct rp_namesake *b)
{
    const struct rp_sighting *left = a->seen, *right = b->seen;
    bool is_same_version = rp_is_same_version(left, right);
    if ((a->is_unique && b->is_unique) || (a->is_rust && left->symbol == right->symbol) ||
        (has_lines(a) != has_lines(b) && share_code(left, right)))
        return CERTAIN;
    if (is_same_version && !has_lines(b) &&
        ((a->mark && b->mark && a->mark != b->mark) ||
         (left->symbol && right->symbol && left->signature != right->signature)))
        return RP_APART;
    if (a->source == RP_SOURCE_NONE)
        return without_source(a, b, is_same_version);
    if (a->base_name != b->base_name) {
        bool may_be_part = (a->source == RP_SOURCE_LINE && (a->is_included || a->is_rust)) ||
                           (b->is_included && (!has_lines(a) || b->source == RP_SOURCE_LINE));
        if (is_same_version && (is_fragment_of(functions, a, b) || is_fragment_of(functions, b, a)))
            return SAME_FILE;
        return may_be_part ? INCLUDED : RP_APART;
    }
    if (has_lines(a) == has_lines(b) && left->file != right->file &&
        (has_both_files(functions, left, right) || has_both_files(functions, right, left)))
        return is_one_header(a, b) ? SAME_FILE : has_lines(a) || is_same_version ? RP_APART : 0;
    return is_same_version && left->file == right->file ? of_one_file(functions, a, b)
                                                        : VERSIONS + agreement(functions, a, b);
}

static int in_two_modules(const struct rp_functions *functions, const struct rp_namesake *a,
                          const struct rp_namesake *b)
{
    const char *name = rp_functions_string(functions, a->seen->name);
    bool is_foreign = a->seen->origin != RP_ORIGIN_OWN && b->seen->origin != RP_ORIGIN_OWN;
    /* The C library's clock_gettime is also in the vDSO, and in every static program. */
    if (a->seen->origin == RP_ORIGIN_RUNTIME && b->seen->origin == RP_ORIGIN_RUNTIME &&
        !has_lines(a))
        return COPIED;
    if (a->is_go && b->is_go && a->is_unique && strncmp(name, "main.", strlen("main.")) != 0)
        return COPIED;
    if (!has_lines(a)) {
        /* Templates and crates are compiled into every module that uses them. */
        bool is_template = a->is_unique && b->is_unique && (is_foreign || strchr(name, '<'));
        return is_template || (a->is_rust && b->is_rust) ? COPIED : 0;
    }
    bool is_one_file =
        a->seen->file == b->seen->file && (start_alike(a, b) || *file_of(functions, a) == '/');
    bool is_one_library =
        is_foreign && a->base_name == b->base_name && (a->is_rust || a->is_included);
    return is_one_file || is_one_header(a, b) || is_one_library
               ? COPIED + agreement(functions, a, b) % 16
               : 0;
}

int rp_likeness(const struct rp_functions *functions, const struct rp_namesake *a,
                const struct rp_namesake *b)
{
    if (a->source > b->source)
        return rp_likeness(functions, b, a);
    const struct rp_sighting *left = a->seen, *right = b->seen;
    const char *name = rp_functions_string(functions, left->name);
    /* Every module has these, and none wrote them. */
    if (left->origin == RP_ORIGIN_ROOT || rp_ends_with(name, "@plt"))
        return CERTAIN;
    if (left->signature && right->signature && left->signature != right->signature)
        return RP_APART;
    /* An offset names a function only in one build. */
    if (left->has_build_id && right->has_build_id && strstr(name, "+0x"))
        return left->build == right->build ? CERTAIN : RP_APART;
    return a->module == b->module || !a->module || !b->module || left->build == right->build
               ? in_one_module(functions, a, b)
               : in_two_modules(functions, a, b);
}
