#include "exporter/stacks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/comments.h"
#include "exporter/perf_map.h"
#include "exporter/symbolizer/demangle.h"

struct module_use {
    bool is_open;
    struct rp_named_module named;
    uint32_t mapping;
    uint64_t shift;
};

/* Frames that differ only in their callers are at one place. */
struct place {
    const struct rp_frame_record *frame;
    uint32_t id;
};

struct builder {
    struct rp_profile *profile;
    const struct rp_window *window;
    struct rp_module_names *names;
    struct module_use *modules; /* by id */
    struct rp_perf_map perf_map;
    struct rp_intern_table frame_keys; /* gives each place its id */
    RP_ARRAY(struct place) places;
    size_t unopened;
};

static struct rp_line plain_line(struct rp_profile *profile, const char *name)
{
    struct rp_function function = {.name = rp_profile_add_string(profile, name)};
    return (struct rp_line){.function = rp_profile_add_function(profile, function)};
}

static uint32_t add_unmapped_location(struct rp_profile *profile, const char *name,
                                      uint64_t address)
{
    struct rp_line line = plain_line(profile, name);
    return rp_profile_add_location(profile, (struct rp_location){address, 0, 1, &line});
}

static uint32_t add_marker(struct rp_profile *profile, uint32_t caller, enum rp_marker marker)
{
    const char *name = rp_marker_name(marker ? marker : RP_MARKER_UNOBSERVED);
    return rp_profile_add_stack(profile, caller, add_unmapped_location(profile, name, 0));
}

uint32_t rp_add_marker_stack(struct rp_profile *profile, enum rp_marker marker)
{
    return add_marker(profile, 0, marker);
}

static void add_mapping(struct builder *builder, uint64_t id)
{
    const struct rp_module_record *record = &builder->window->modules.items[id - 1];
    struct rp_mapping mapping = {record->start, record->limit, record->file_offset,
                                 .has = RP_HAS_EVERYTHING};
    mapping.filename = rp_profile_add_string(builder->profile, record->path);
    mapping.build_id = rp_profile_add_string(builder->profile, record->build_id);
    builder->modules[id].mapping =
        rp_profile_add_mapping(builder->profile, mapping, &builder->modules[id].shift);
}

static struct module_use *use_module(struct builder *builder, uint64_t id)
{
    struct module_use *use = &builder->modules[id];
    if (use->is_open)
        return use;
    const struct rp_module_record *record = &builder->window->modules.items[id - 1];
    add_mapping(builder, id);
    use->is_open =
        use->mapping && rp_module_names_open(builder->names, record,
                                             builder->window->begin.process_id, &use->named);
    if (!use->is_open) {
        builder->profile->failed = true;
        return NULL;
    }
    bool is_missing = use->named.is_missing;
    if (is_missing && rp_window_has_symbols(builder->window, id)) {
        rp_profile_add_comment(builder->profile,
                               RP_COMMENT_NOTE "%s was gone, unreadable or replaced, so its frames "
                                               "have no lines, and only the names that the sampler "
                                               "saved.",
                               record->path);
    } else if (is_missing) {
        builder->unopened++;
        rp_profile_add_comment(builder->profile, RP_COMMENT_NOTE "%s" RP_NOTE_MISSING_END,
                               record->path);
    }
    return use;
}

static struct rp_line stripped_line(struct rp_profile *profile, const char *path, uint64_t start)
{
    const char *slash = strrchr(path, '/');
    char name[NAME_MAX + 32];
    snprintf(name, sizeof name, "%.*s" RP_UNNAMED_INFIX "%" PRIx64, NAME_MAX,
             slash ? slash + 1 : path, start);
    return plain_line(profile, name);
}

static struct rp_line saved_line(struct rp_profile *profile, const char *symbol)
{
    struct rp_buffer name = {0};
    rp_demangle(&name, symbol);
    profile->failed |= name.failed;
    struct rp_function function = {.name = rp_profile_add_bytes(profile, name.data, name.size)};
    function.system_name = rp_profile_add_string(profile, symbol);
    rp_buffer_free(&name);
    return (struct rp_line){.function = rp_profile_add_function(profile, function)};
}

static uint32_t add_module_location(struct builder *builder, const struct rp_frame_record *frame)
{
    struct rp_profile *profile = builder->profile;
    const struct rp_module_record *record = &builder->window->modules.items[frame->module - 1];
    struct module_use *use = use_module(builder, frame->module);
    if (!use)
        return 0;
    uint64_t address = frame->address - record->bias;
    uint64_t start = frame->function_offset ? address - (frame->function_offset - 1) : 0;
    struct rp_line lines[RP_MAX_INLINE_DEPTH];
    struct rp_symbolizer_query query = {record, builder->window->begin.process_id, record->path,
                                        address, start};
    uint32_t count = rp_named_module_describe(&use->named, &query, profile, lines);
    const char *saved =
        count > 0 ? NULL : rp_window_find_symbol(builder->window, frame->module, frame->address);
    if (saved)
        lines[count++] = saved_line(profile, saved);
    /*
     * pprof names every frame of an open mapping afresh. That is how a debug file found later gets
     * used; where we had the DWARF, it would only replace good names with worse ones.
     */
    if (!use->named.has_debug_info)
        profile->mappings.items[use->mapping - 1].has &= count > 0 ? RP_HAS_FUNCTIONS : 0;
    if (count == 0)
        lines[count++] = stripped_line(profile, record->path,
                                       query.function_start ? query.function_start : address);
    return rp_profile_add_location(
        profile, (struct rp_location){frame->address + use->shift, use->mapping, count, lines});
}

static uint32_t add_location(struct builder *builder, const struct rp_frame_record *frame)
{
    if (frame->marker)
        return add_unmapped_location(builder->profile, rp_marker_name(frame->marker), 0);
    if (frame->module)
        return add_module_location(builder, frame);
    const char *name = rp_window_find_symbol(builder->window, 0, frame->address);
    name = name ? name : rp_perf_map_find(&builder->perf_map, frame->address);
    return add_unmapped_location(builder->profile, name ? name : RP_FRAME_GENERATED_CODE,
                                 frame->address);
}

/* Returns the id of the frame's place, or 0. */
static uint32_t add_place(struct builder *builder, const struct rp_frame_record *frame)
{
    uint64_t key[] = {frame->module, frame->address, frame->function_offset, frame->marker};
    uint32_t id = rp_intern_table_add(&builder->frame_keys, key, sizeof key);
    if (id > builder->places.count && !rp_array_push(&builder->places, (struct place){frame, id}))
        id = 0;
    builder->profile->failed |= !id;
    return id;
}

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    if (a->frame->module != b->frame->module)
        return a->frame->module < b->frame->module ? -1 : 1;
    if (a->frame->address != b->frame->address)
        return a->frame->address < b->frame->address ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* In order of address, each part of a debug file is read once. The result is by the place's id. */
static uint32_t *name_places(struct builder *builder)
{
    struct place *places = builder->places.items;
    size_t count = builder->places.count;
    uint32_t *locations = calloc(count + 1, sizeof *locations);
    builder->profile->failed |= !locations;
    if (count > 0)
        qsort(places, count, sizeof *places, compare_places);
    for (size_t i = 0; locations && i < count && !builder->profile->failed; i++)
        locations[places[i].id] = add_location(builder, places[i].frame);
    return locations;
}

/* Sets stacks[N] for each frame N that a slice uses. A caller always comes before its callees. */
static void name_frames(struct builder *builder, const rp_slices *slices, uint32_t *stacks)
{
    const struct rp_frame_record *frames = builder->window->frames.items;
    size_t count = builder->window->frames.count;
    for (size_t i = 0; i < slices->count; i++)
        stacks[slices->items[i].stack] = true;
    for (size_t id = count; id > 0; id--) {
        const struct rp_frame_record *frame = &frames[id - 1];
        stacks[frame->caller] |= stacks[id];
        if (stacks[id] && !frame->module && !frame->marker &&
            !rp_window_find_symbol(builder->window, 0, frame->address))
            rp_perf_map_want(&builder->perf_map, frame->address);
    }
    stacks[0] = 0;
    const struct rp_perf_map_record *place = &builder->window->perf_map;
    rp_perf_map_read(&builder->perf_map, builder->window->begin.process_id,
                     place->path ? place : NULL);
    builder->profile->failed |= builder->perf_map.failed;
    for (size_t id = 1; id <= count; id++)
        stacks[id] = stacks[id] ? add_place(builder, &frames[id - 1]) : 0;
    uint32_t *locations = name_places(builder);
    for (size_t id = 1; locations && id <= count && !builder->profile->failed; id++)
        if (stacks[id])
            stacks[id] = rp_profile_add_stack(builder->profile, stacks[frames[id - 1].caller],
                                              locations[stacks[id]]);
    free(locations);
}

size_t rp_add_stacks(struct rp_profile *profile, const struct rp_window *window, rp_slices *slices,
                     struct rp_module_names *names)
{
    struct builder builder = {.profile = profile, .window = window, .names = names};
    builder.modules = calloc(window->modules.count + 1, sizeof *builder.modules);
    uint32_t *stacks = calloc(window->frames.count + 1, sizeof *stacks);
    if (builder.modules && stacks && rp_module_names_begin_window(names)) {
        if (window->modules.count > 0)
            add_mapping(&builder, 1); /* pprof takes the first mapping for the executable */
        name_frames(&builder, slices, stacks);
        for (size_t i = 0; i < slices->count; i++) {
            struct rp_slice *slice = &slices->items[i];
            slice->stack = slice->stack && !slice->is_partial
                               ? stacks[slice->stack]
                               : add_marker(profile, stacks[slice->stack], slice->marker);
        }
    } else {
        profile->failed = true;
    }
    rp_module_names_end_window(names);
    rp_perf_map_free(&builder.perf_map);
    rp_intern_table_free(&builder.frame_keys);
    free(builder.places.items);
    free(builder.modules);
    free(stacks);
    return builder.unopened;
}
