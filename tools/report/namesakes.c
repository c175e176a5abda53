/* Divides the sightings of each name into functions. */
#include <stdlib.h>
#include <string.h>

#include "sdk/settings/paths.h"
#include "tools/report/code_paths.h"
#include "tools/report/function_steps.h"
#include "tools/report/symbols.h"

/* Up to so many sightings of a name are compared in pairs. */
#define MAX_COMPARED 256
#define RUST_CLOSURE "::{{closure}}"

struct pair {
    int16_t likeness;
    uint8_t a, b;
};

struct grouping {
    struct rp_functions *functions;
    /* The sightings of one name form a list, from the latest back. */
    uint32_t *latest, *earlier; /* by string, and by sighting */
    size_t name_count;
    RP_ARRAY(struct rp_namesake) namesakes;
    uint8_t groups[MAX_COMPARED];               /* each is known by one of its members */
    bool are_apart[MAX_COMPARED][MAX_COMPARED]; /* by group */
    int16_t likeness[MAX_COMPARED][MAX_COMPARED];
    struct pair pairs[MAX_COMPARED * MAX_COMPARED / 2];
};

/* An inlined f::{lambda#1} is f(int)::{lambda(char)#1} where it has a symbol. */
static uint32_t shared_name(struct rp_functions *functions, uint32_t id)
{
    const char *name = rp_functions_string(functions, id);
    if (!strstr(name, "{lambda") && !strstr(name, ")::"))
        return id;
    struct rp_buffer bare = {0};
    for (size_t at = 0, depth = 0; name[at]; at++) {
        bool is_namespace = strncmp(name + at, "(anonymous ", strlen("(anonymous ")) == 0;
        depth += name[at] == '(' && (depth > 0 || !is_namespace);
        rp_buffer_append(&bare, name + at, depth == 0);
        if (name[at] == ')' && depth > 0 && --depth == 0 && strncmp(name + at, ") const::", 9) == 0)
            at += strlen(" const");
    }
    return rp_functions_take(functions, &bare);
}

static uint32_t copy_text(struct rp_functions *functions, const char *text, size_t length)
{
    struct rp_buffer copy = {0};
    rp_buffer_append(&copy, text, length);
    return rp_functions_take(functions, &copy);
}

/* Reads what the function around a Rust closure says of it. */
static void describe_closure(const struct grouping *grouping, struct rp_namesake *closure)
{
    struct rp_functions *functions = grouping->functions;
    const struct rp_sighting *seen = closure->seen;
    const char *name = rp_functions_string(functions, seen->name);
    bool is_generic = seen->origin != RP_ORIGIN_OWN || strchr(name + 1, '<');
    uint32_t outer = copy_text(functions, name, strlen(name) - strlen(RUST_CLOSURE)), symbol = 0;
    uint32_t id = outer <= grouping->name_count ? grouping->latest[outer] : 0;
    for (size_t count = 0; id && count < MAX_COMPARED; id = grouping->earlier[id], count++) {
        const struct rp_sighting *around = rp_sighting(functions, id);
        if (!rp_is_same_version(seen, around))
            continue;
        is_generic |= symbol && symbol != around->symbol;
        symbol = around->symbol;
        if (around->start_line && around->start_line <= seen->start_line)
            closure->depth = seen->start_line - around->start_line + 1;
    }
    /* The hashes of a generic one may just be those of its instances. */
    closure->mark = is_generic ? 0 : seen->symbol;
}

static struct rp_namesake describe(const struct grouping *grouping, struct rp_sighting *seen)
{
    struct rp_functions *functions = grouping->functions;
    const char *symbol = rp_functions_string(functions, seen->symbol);
    const char *file = rp_functions_string(functions, seen->file);
    const char *name = rp_functions_string(functions, seen->name);
    bool is_cxx = rp_symbol_is_cxx(symbol), is_closure = rp_ends_with(name, RUST_CLOSURE);
    struct rp_namesake one = {
        .seen = seen,
        .source = seen->source,
        .module = rp_intern_table_find(&functions->shared_stems, &seen->stem, sizeof seen->stem)
                      ? seen->module
                      : seen->stem,
        .is_rust = rp_symbol_is_rust(symbol),
        .is_go = rp_ends_with(file, ".go"),
        .is_piece = strchr(symbol, '.') != NULL,
        .is_included = rp_source_is_included(file),
    };
    one.is_unique = is_cxx ? !rp_symbol_is_internal(symbol)
                           : one.is_go && (seen->module || strncmp(name, "main.", 5) != 0);
    /* The compiler puts its copies of these in whichever units it likes. */
    if (one.source == RP_SOURCE_UNIT && (one.is_rust || one.is_unique))
        one.source = RP_SOURCE_NONE;
    struct rp_buffer signature = {0}, base_name = {0};
    if (is_cxx)
        rp_symbol_append_signature(&signature, symbol);
    file = rp_path_base_name(file);
    rp_buffer_append(&base_name, file, strcspn(file, "#"));
    size_t length;
    const char *suffix = rp_symbol_unique_suffix(symbol, &length);
    one.mark = copy_text(functions, suffix, length);
    one.base_name = rp_functions_take(functions, &base_name);
    seen->signature = rp_functions_take(functions, &signature);
    if (is_closure)
        describe_closure(grouping, &one);
    return one;
}

/* Hashes that changed with the version would leave no closure with its earlier self. */
static void drop_changed_hashes(struct rp_namesake *all, size_t count)
{
    bool has_versions = false, is_stable = false;
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; b < a; b++) {
            bool differ = !rp_is_same_version(all[a].seen, all[b].seen);
            has_versions |= differ;
            is_stable |= differ && all[a].seen->symbol == all[b].seen->symbol;
        }
    for (size_t i = 0; i < count && has_versions && !is_stable; i++)
        all[i].mark = all[i].is_rust ? 0 : all[i].mark;
}

/* A version with debug information can show that several units' functions are a header's one. */
static void drop_units_of_headers(struct rp_namesake *all, size_t count)
{
    for (size_t a = 0; a < count; a++) {
        bool has_header = false, has_own = false;
        for (size_t b = 0; all[a].source == RP_SOURCE_UNIT && b < count; b++) {
            if (all[b].source != RP_SOURCE_DECLARED || all[b].module != all[a].module)
                continue;
            has_header |= all[b].is_included;
            has_own |= all[b].base_name == all[a].base_name;
        }
        if (has_header && !has_own)
            all[a].source = RP_SOURCE_NONE;
    }
}

static bool are_peers(const struct rp_namesake *a, const struct rp_namesake *b)
{
    return rp_is_same_version(a->seen, b->seen) && a->source == b->source &&
           a->base_name == b->base_name;
}

/* Edits rarely reorder the functions of a file, or the files of a program. */
static void rank_peers(struct rp_namesake *all, size_t count)
{
    for (size_t b = 0; b < count; b++) {
        const struct rp_sighting *peer = all[b].seen;
        bool is_repeat = false;
        for (size_t a = 0; a < b && !is_repeat; a++)
            is_repeat = are_peers(&all[a], &all[b]) && all[a].seen->file == peer->file &&
                        all[a].seen->start_line == peer->start_line;
        for (size_t a = 0; a < count && !is_repeat; a++) {
            const struct rp_sighting *seen = all[a].seen;
            if (!are_peers(&all[a], &all[b]))
                continue;
            all[a].peer_count++;
            all[a].rank += peer->file == seen->file ? peer->start_line < seen->start_line
                                                    : peer->first_offset < seen->first_offset;
        }
    }
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    return a->likeness != b->likeness ? b->likeness - a->likeness
           : a->a != b->a             ? a->a - b->a
                                      : a->b - b->b;
}

/* Whether `a` is just as like some third one that is not `b`'s function. A guess could be wrong. */
static bool is_torn(const struct grouping *grouping, uint8_t a, uint8_t b)
{
    const uint8_t *groups = grouping->groups;
    for (size_t c = 0; c < grouping->namesakes.count; c++)
        if (grouping->likeness[a][c] == grouping->likeness[a][b] && groups[c] != groups[a] &&
            groups[c] != groups[b] && !grouping->are_apart[groups[a]][groups[c]] &&
            (grouping->are_apart[groups[b]][groups[c]] || grouping->likeness[b][c] == 0))
            return true;
    return false;
}

static void join(struct grouping *grouping, struct pair pair)
{
    uint8_t kept = grouping->groups[pair.a], gone = grouping->groups[pair.b];
    if (kept == gone || grouping->are_apart[kept][gone] || is_torn(grouping, pair.a, pair.b) ||
        is_torn(grouping, pair.b, pair.a))
        return;
    for (size_t i = 0; i < grouping->namesakes.count; i++) {
        grouping->are_apart[kept][i] |= grouping->are_apart[gone][i];
        grouping->are_apart[i][kept] |= grouping->are_apart[i][gone];
        if (grouping->groups[i] == gone)
            grouping->groups[i] = kept;
    }
}

/* Sets each sighting's `function` to a number from 0 that its group shares. */
static void group_by_pairs(struct grouping *grouping)
{
    struct rp_namesake *all = grouping->namesakes.items;
    size_t count = grouping->namesakes.count, pair_count = 0;
    drop_changed_hashes(all, count);
    drop_units_of_headers(all, count);
    rank_peers(all, count);
    for (size_t a = 0; a < count; a++) {
        grouping->groups[a] = (uint8_t)a;
        for (size_t b = 0; b <= a; b++) {
            int16_t likeness =
                (int16_t)(a == b ? 0 : rp_likeness(grouping->functions, &all[a], &all[b]));
            grouping->likeness[a][b] = grouping->likeness[b][a] = likeness;
            grouping->are_apart[a][b] = grouping->are_apart[b][a] = likeness == RP_APART;
            if (likeness > 0)
                grouping->pairs[pair_count++] = (struct pair){likeness, (uint8_t)a, (uint8_t)b};
        }
    }
    qsort(grouping->pairs, pair_count, sizeof *grouping->pairs, compare_pairs);
    for (size_t i = 0; i < pair_count; i++)
        join(grouping, grouping->pairs[i]);
    for (size_t i = 0; i < count; i++)
        all[i].seen->function = grouping->groups[i];
}

/* The same in linear time, for very many. Folders and lines count only if one build needs them. */
static void group_by_keys(struct grouping *grouping)
{
    struct rp_functions *functions = grouping->functions;
    struct rp_intern_table tables[4] = {0};
    const struct rp_namesake *all = grouping->namesakes.items;
    for (size_t i = 0; i < grouping->namesakes.count; i++) {
        const struct rp_sighting *seen = all[i].seen;
        uint32_t key[] = {seen->build, seen->signature, all[i].base_name,
                          all[i].source ? seen->file : 0, seen->start_line};
        for (size_t detail = 0; detail < 3; detail++)
            rp_functions_intern(functions, &tables[detail], key, (3 + detail) * sizeof *key);
    }
    bool needs_folders = rp_intern_table_count(&tables[1]) > rp_intern_table_count(&tables[0]);
    bool needs_lines = rp_intern_table_count(&tables[2]) > rp_intern_table_count(&tables[1]);
    for (size_t i = 0; i < grouping->namesakes.count; i++) {
        struct rp_sighting *seen = all[i].seen;
        uint32_t file = needs_folders ? seen->file : all[i].base_name;
        uint32_t key[] = {all[i].module, seen->signature, all[i].source ? file : 0,
                          needs_lines ? seen->start_line : 0};
        seen->function = rp_functions_intern(functions, &tables[3], key, sizeof key) - 1;
    }
    for (size_t i = 0; i < RP_COUNT(tables); i++)
        rp_intern_table_free(&tables[i]);
}

static unsigned worth(const struct rp_sighting *seen)
{
    return 4 * (unsigned)seen->source + 2 * (seen->signature != 0) + !seen->is_inlined;
}

/* Of a group's most telling sightings, the latest stands for its function. */
static void elect(struct grouping *grouping)
{
    struct rp_functions *functions = grouping->functions;
    const struct rp_namesake *all = grouping->namesakes.items;
    size_t count = grouping->namesakes.count;
    uint32_t *elected = rp_functions_allocate(functions, count, sizeof *elected);
    for (size_t i = 0; elected && i < count; i++) {
        uint32_t *best = &elected[all[i].seen->function];
        if (!*best || worth(all[i].seen) > worth(rp_sighting(functions, *best)))
            *best = (uint32_t)(all[i].seen - functions->sightings.items) + 1;
    }
    for (size_t i = 0; elected && i < count; i++) {
        struct rp_sighting *seen = all[i].seen;
        seen->function = elected[seen->function];
        if (seen->signature)
            rp_sighting(functions, seen->function)->signature = seen->signature;
    }
    free(elected);
}

static void group_name(struct grouping *grouping, uint32_t latest)
{
    struct rp_functions *functions = grouping->functions;
    grouping->namesakes.count = 0;
    for (uint32_t id = latest; id && !functions->text.failed; id = grouping->earlier[id]) {
        struct rp_namesake one = describe(grouping, rp_sighting(functions, id));
        functions->text.failed |= !rp_array_push(&grouping->namesakes, one);
    }
    if (!functions->text.failed)
        (grouping->namesakes.count <= MAX_COMPARED ? group_by_pairs : group_by_keys)(grouping);
    if (!functions->text.failed)
        elect(grouping);
}

void rp_functions_group(struct rp_functions *functions)
{
    size_t count = functions->sightings.count;
    /* Each sighting can add one shared name. */
    size_t name_count = rp_intern_table_count(&functions->text.strings) + count;
    struct grouping *grouping = rp_functions_allocate(functions, 0, sizeof *grouping);
    uint32_t *latest = rp_functions_allocate(functions, name_count, sizeof *latest);
    uint32_t *earlier = rp_functions_allocate(functions, count, sizeof *earlier);
    if (grouping && latest && earlier) {
        grouping->functions = functions;
        grouping->latest = latest;
        grouping->earlier = earlier;
        grouping->name_count = name_count;
        for (uint32_t id = 1; id <= count; id++) {
            uint32_t name = shared_name(functions, rp_sighting(functions, id)->name);
            earlier[id] = latest[name];
            latest[name] = rp_sighting(functions, id)->function = id;
        }
        for (size_t name = 0; name <= name_count && !functions->text.failed; name++)
            if (latest[name] && earlier[latest[name]])
                group_name(grouping, latest[name]);
        free(grouping->namesakes.items);
    }
    free(grouping);
    free(latest);
    free(earlier);
}
