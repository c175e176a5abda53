/* A filter's threads are those of `why`, so that --thread means one thing in every command. */
#include <stdlib.h>
#include <string.h>

#include "proto/sample_types.h"
#include "tools/inputs/filter_steps.h"
#include "tools/why/why.h"

/* Its comments, and 1 ns of wall time for each label set, whatever the profile's own types are. */
static void draw_outline(struct rp_profile *outline, const struct rp_profile *profile,
                         uint32_t *places)
{
    RP_ARRAY(struct rp_label) copies = {0};
    rp_sample_type_add(outline, RP_SAMPLE_WALL);
    const char *comment;
    for (size_t i = 0; (comment = rp_profile_comment(profile, i)); i++)
        rp_profile_add_comment(outline, "%s", comment);
    for (size_t i = 0; i < profile->samples.count && !outline->failed; i++) {
        uint32_t id = profile->samples.items[i].labels;
        if (places[id])
            continue;
        size_t count;
        const struct rp_label *labels = rp_profile_labels(profile, id, &count);
        for (copies.count = 0; copies.count < count && !outline->failed; labels++) {
            struct rp_label copy =
                rp_profile_text_label(outline, rp_profile_string(profile, labels->key),
                                      rp_profile_string(profile, labels->text));
            copy.number = labels->number;
            outline->failed |= !rp_array_push(&copies, copy);
        }
        struct rp_sample sample = {.labels =
                                       rp_profile_add_labels(outline, copies.items, copies.count)};
        rp_profile_add_sample(outline, sample, &(int64_t){1});
        places[id] = (uint32_t)outline->samples.count;
    }
    free(copies.items);
}

uint32_t *rp_input_filter_find_threads(struct rp_why *why, const struct rp_profile *profile)
{
    uint32_t count = rp_intern_table_count(&profile->label_sets);
    uint32_t *threads = calloc(count + 1, sizeof *threads);
    if (!threads)
        return NULL;
    struct rp_profile outline = {0};
    draw_outline(&outline, profile, threads);
    rp_why_add(why, &outline, NULL, 0);
    rp_profile_free(&outline);
    if (why->text.failed) {
        free(threads);
        return NULL;
    }
    /* Each sample of the outline has become one span, which is of no further use. */
    for (uint32_t id = 0; id <= count; id++)
        threads[id] = threads[id] ? why->spans.items[threads[id] - 1].thread : 0;
    why->spans.count = 0;
    return threads;
}

bool rp_threads_choose(const struct rp_why *why, const char *wanted, bool *chosen)
{
    bool is_found = false;
    for (int pass = 0; pass < 2 && !is_found; pass++) {
        for (uint32_t id = 1; id <= why->threads.count; id++) {
            const struct rp_why_thread *thread = rp_why_thread(why, id);
            bool matches = pass ? thread->is_main && strcmp(wanted, "main") == 0
                                : strcmp(rp_why_string(why, thread->name), wanted) == 0 ||
                                      strcmp(rp_why_string(why, thread->id), wanted) == 0;
            chosen[id] |= matches;
            is_found |= matches;
        }
    }
    return is_found;
}

void rp_threads_list(const struct rp_why *why, struct rp_choices *choices)
{
    for (size_t i = 0; i < why->threads.count; i++) {
        const struct rp_why_thread *thread = &why->threads.items[i];
        struct rp_buffer text = {0};
        rp_buffer_printf(&text, "%s  %s", rp_why_string(why, thread->id),
                         rp_why_string(why, thread->name));
        choices->failed |= text.failed;
        if ((thread->id || thread->name) && !text.failed)
            rp_choices_add(choices, text.data, 0);
        rp_buffer_free(&text);
    }
}
