#include "tools/report/folded.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "tools/report/functions.h"

struct folding {
    const struct rp_profile *profile;
    struct rp_profile folded; /* where a stack's location is the string of its name */
    struct rp_functions functions;
    struct rp_frames frames;
    uint32_t *names;  /* by sighting */
    uint32_t *stacks; /* for each of the profile's, the folded one */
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

static void name_sightings(struct folding *folding)
{
    for (uint32_t id = 1; id <= folding->functions.sightings.count; id++)
        folding->names[id] = add_name(&folding->folded, rp_function_label(&folding->functions, id));
}

/* A stack's callers always have a lower id. */
static void fold_stacks(struct folding *folding)
{
    for (uint32_t id = 1; id <= rp_intern_table_count(&folding->profile->stacks); id++) {
        struct rp_stack stack = rp_profile_stack(folding->profile, id);
        uint32_t folded = folding->stacks[stack.callers];
        const struct rp_frames *frames = &folding->frames;
        for (size_t i = frames->ends[stack.location - 1]; i < frames->ends[stack.location]; i++)
            folded = rp_profile_add_stack(&folding->folded, folded,
                                          folding->names[frames->sightings[i]]);
        folding->stacks[id] = folded;
    }
    uint32_t name = folding->names[folding->frames.no_stack];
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
    bool whole = rp_functions_add(&folding.functions, profile, &folding.frames) &&
                 rp_functions_settle(&folding.functions);
    folding.names = calloc(folding.functions.sightings.count + 1, sizeof(uint32_t));
    folding.stacks = calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof(uint32_t));
    whole = whole && folding.names && folding.stacks &&
            rp_profile_add_type(&folding.folded, "", "") == 0;
    if (whole) {
        name_sightings(&folding);
        fold_stacks(&folding);
    }
    for (size_t i = 0; whole && type >= 0 && i < profile->samples.count; i++)
        rp_profile_accumulate(&folding.folded, folding.stacks[profile->samples.items[i].stack], 0,
                              rp_profile_values(profile, i) + type);
    whole = whole && !folding.folded.failed && print_lines(stream, &folding.folded);
    rp_profile_free(&folding.folded);
    rp_functions_free(&folding.functions);
    rp_frames_free(&folding.frames);
    free(folding.names);
    free(folding.stacks);
    return whole ? 0 : -ENOMEM;
}
