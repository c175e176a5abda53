#include "tools/report/folded.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tools/report/frames.h"

struct folder {
    const struct rp_profile *profile;
    struct rp_profile folded; /* where a stack's location is the string of its name */
    RP_ARRAY(uint32_t) names; /* of each location's frames, the outermost first */
    size_t *first_names;      /* location N has those from [N - 1] up to [N] */
    uint32_t *stacks;         /* for each of the profile's, the folded one */
};

static uint32_t add_name(struct rp_profile *folded, const char *name)
{
    struct rp_buffer printable = {0}, escaped = {0};
    rp_text_append_printable(&printable, name);
    for (size_t i = 0; i < printable.size; i++)
        if (printable.data[i] == ';')
            rp_buffer_printf(&escaped, "\\x3b");
        else
            rp_buffer_append(&escaped, printable.data + i, 1);
    folded->failed |= printable.failed || escaped.failed;
    uint32_t id = rp_profile_add_bytes(folded, escaped.data, escaped.size);
    rp_buffer_free(&printable);
    rp_buffer_free(&escaped);
    return id;
}

static void name_locations(struct folder *folder)
{
    for (uint32_t id = 1; id <= rp_intern_table_count(&folder->profile->locations); id++) {
        struct rp_location location = rp_profile_location(folder->profile, id);
        for (size_t i = rp_location_frame_count(location); i-- > 0;) {
            struct rp_named_frame frame;
            rp_location_name_frame(folder->profile, location, i, &frame);
            uint32_t name = add_name(&folder->folded, frame.name);
            folder->folded.failed |= !rp_array_push(&folder->names, name);
        }
        folder->first_names[id] = folder->names.count;
    }
}

/* A stack's callers always have a lower id. */
static void fold_stacks(struct folder *folder)
{
    for (uint32_t id = 1; id <= rp_intern_table_count(&folder->profile->stacks); id++) {
        struct rp_stack stack = rp_profile_stack(folder->profile, id);
        uint32_t folded = folder->stacks[stack.callers];
        for (size_t i = folder->first_names[stack.location - 1];
             i < folder->first_names[stack.location] && i < folder->names.count; i++)
            folded = rp_profile_add_stack(&folder->folded, folded, folder->names.items[i]);
        folder->stacks[id] = folded;
    }
    uint32_t name = add_name(&folder->folded, RP_FRAME_NO_STACK);
    folder->stacks[0] = rp_profile_add_stack(&folder->folded, 0, name);
}

static bool print_lines(FILE *stream, const struct rp_profile *folded)
{
    RP_ARRAY(uint32_t) path = {0};
    bool whole = true;
    for (size_t i = 0; whole && i < folded->samples.count; i++) {
        if (*rp_profile_values(folded, i) == 0)
            continue;
        for (struct rp_stack at = {folded->samples.items[i].stack, 0}; whole && at.callers;) {
            at = rp_profile_stack(folded, at.callers);
            whole = rp_array_push(&path, at.location);
        }
        while (whole && path.count > 0) {
            fputs(rp_profile_string(folded, path.items[--path.count]), stream);
            fputc(path.count > 0 ? ';' : ' ', stream);
        }
        if (whole)
            fprintf(stream, "%" PRId64 "\n", *rp_profile_values(folded, i));
    }
    free(path.items);
    return whole;
}

int rp_report_folded(FILE *stream, const struct rp_profile *profile, int type)
{
    struct folder folder = {.profile = profile};
    folder.first_names = calloc(rp_intern_table_count(&profile->locations) + 1, sizeof(size_t));
    folder.stacks = calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof(uint32_t));
    bool whole = folder.first_names && folder.stacks && !profile->failed &&
                 rp_profile_add_type(&folder.folded, "", "") == 0;
    if (whole) {
        name_locations(&folder);
        fold_stacks(&folder);
    }
    for (size_t i = 0; whole && type >= 0 && i < profile->samples.count; i++)
        rp_profile_accumulate(&folder.folded, folder.stacks[profile->samples.items[i].stack], 0,
                              rp_profile_values(profile, i) + type);
    whole = whole && !folder.folded.failed && print_lines(stream, &folder.folded);
    rp_profile_free(&folder.folded);
    free(folder.names.items);
    free(folder.first_names);
    free(folder.stacks);
    return whole ? 0 : -ENOMEM;
}
