#include "tools/report/folded.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "tools/report/frame_names.h"

struct folding {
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

static void name_locations(struct folding *folding)
{
    for (uint32_t id = 1; id <= rp_intern_table_count(&folding->profile->locations); id++) {
        struct rp_location location = rp_profile_location(folding->profile, id);
        for (size_t i = rp_location_frame_count(location); i-- > 0;) {
            struct rp_named_frame frame;
            rp_location_name_frame(folding->profile, location, i, &frame);
            uint32_t name = add_name(&folding->folded, frame.name);
            folding->folded.failed |= !rp_array_push(&folding->names, name);
        }
        folding->first_names[id] = folding->names.count;
    }
}

/* A stack's callers always have a lower id. */
static void fold_stacks(struct folding *folding)
{
    for (uint32_t id = 1; id <= rp_intern_table_count(&folding->profile->stacks); id++) {
        struct rp_stack stack = rp_profile_stack(folding->profile, id);
        uint32_t folded = folding->stacks[stack.callers];
        for (size_t i = folding->first_names[stack.location - 1];
             i < folding->first_names[stack.location] && i < folding->names.count; i++)
            folded = rp_profile_add_stack(&folding->folded, folded, folding->names.items[i]);
        folding->stacks[id] = folded;
    }
    uint32_t name = add_name(&folding->folded, RP_FRAME_NO_STACK);
    folding->stacks[0] = rp_profile_add_stack(&folding->folded, 0, name);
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
    struct folding folding = {.profile = profile};
    folding.first_names = calloc(rp_intern_table_count(&profile->locations) + 1, sizeof(size_t));
    folding.stacks = calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof(uint32_t));
    bool whole = folding.first_names && folding.stacks && !profile->failed &&
                 rp_profile_add_type(&folding.folded, "", "") == 0;
    if (whole) {
        name_locations(&folding);
        fold_stacks(&folding);
    }
    for (size_t i = 0; whole && type >= 0 && i < profile->samples.count; i++)
        rp_profile_accumulate(&folding.folded, folding.stacks[profile->samples.items[i].stack], 0,
                              rp_profile_values(profile, i) + type);
    whole = whole && !folding.folded.failed && print_lines(stream, &folding.folded);
    rp_profile_free(&folding.folded);
    free(folding.names.items);
    free(folding.first_names);
    free(folding.stacks);
    return whole ? 0 : -ENOMEM;
}
