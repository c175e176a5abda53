#include "tools/inputs/filter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "exporter/intervals.h"
#include "proto/sample_types.h"
#include "tools/inputs/filter_steps.h"
#include "tools/why/why.h"

/* A profile that is read again may differ, if a debug file has come or gone meanwhile. */
struct shape {
    size_t samples, label_sets, frames, locations;
};

/* What a survey keeps of one profile, as far as the filter needs it. */
struct surveyed {
    uint32_t *threads; /* by label set */
    struct rp_frames frames;
    size_t first_span, end_span;
    uint32_t first_sample;
    struct shape shape;
};

struct rp_survey {
    RP_ARRAY(struct surveyed) profiles;
    size_t applied_count;
    struct rp_why threads, analysis;
    struct rp_functions functions;
    bool *chosen; /* by thread, once it is settled */
};

static struct shape shape_of(const struct rp_profile *profile)
{
    struct shape shape = {profile->samples.count, rp_intern_table_count(&profile->label_sets),
                          .locations = rp_intern_table_count(&profile->locations)};
    for (uint32_t id = 1; id <= shape.locations; id++)
        shape.frames += rp_location_frame_count(rp_profile_location(profile, id));
    return shape;
}

static int out_of_memory(struct rp_error *error)
{
    return rp_fail(error, -ENOMEM, "out of memory while filtering samples");
}

int rp_input_filter_add(struct rp_input_filter *filter, enum rp_input_filter_kind kind,
                        const char *text, struct rp_error *error)
{
    if (kind == RP_FILTER_TAG && (*text == ':' || !strchr(text, ':')))
        return rp_fail(error, -EINVAL, "'%s' is not KEY:VALUE, as in env:prod", text);
    return rp_array_push(&filter->criteria, (struct rp_criterion){kind, .text = text})
               ? 0
               : out_of_memory(error);
}

static void end_survey(struct rp_input_filter *filter)
{
    struct rp_survey *survey = filter->survey;
    if (!survey)
        return;
    for (size_t i = 0; i < survey->profiles.count; i++) {
        free(survey->profiles.items[i].threads);
        rp_frames_free(&survey->profiles.items[i].frames);
    }
    free(survey->profiles.items);
    rp_why_free(&survey->threads);
    rp_why_free(&survey->analysis);
    rp_functions_free(&survey->functions);
    free(survey->chosen);
    free(survey);
    filter->survey = NULL;
}

void rp_input_filter_free(struct rp_input_filter *filter)
{
    end_survey(filter);
    for (size_t i = 0; i < filter->criteria.count; i++)
        rp_choices_free(&filter->criteria.items[i].values);
    free(filter->criteria.items);
    rp_choices_free(&filter->threads);
    rp_choices_free(&filter->keys);
    rp_choices_free(&filter->functions);
    rp_intern_table_free(&filter->types);
    free(filter->wholes.items);
    *filter = (struct rp_input_filter){0};
}

bool rp_input_filter_has(const struct rp_input_filter *filter, enum rp_input_filter_kind kind)
{
    for (size_t i = 0; i < filter->criteria.count; i++)
        if (filter->criteria.items[i].kind == kind)
            return true;
    return false;
}

bool rp_input_filter_is_active(const struct rp_input_filter *filter)
{
    return filter && (filter->criteria.count > 0 || filter->hides_idle);
}

bool rp_input_filter_needs_survey(const struct rp_input_filter *filter)
{
    return filter && (filter->hides_idle || rp_input_filter_has(filter, RP_FILTER_THREAD) ||
                      rp_input_filter_needs_labels(filter));
}

int rp_input_filter_survey(struct rp_input_filter *filter, const struct rp_input *input,
                           const struct rp_profile *profile, struct rp_error *error)
{
    if (!filter->survey)
        filter->survey = calloc(1, sizeof *filter->survey);
    struct rp_survey *survey = filter->survey;
    if (!survey || !rp_array_push(&survey->profiles, (struct surveyed){0}))
        return out_of_memory(error);
    struct surveyed *own = &survey->profiles.items[survey->profiles.count - 1];
    own->shape = shape_of(profile);
    own->first_span = survey->analysis.spans.count;
    own->first_sample = survey->analysis.sample_count;
    if (filter->hides_idle)
        rp_why_add(&survey->analysis, profile, input->rum_events.data, input->rum_events.size);
    own->end_span = survey->analysis.spans.count;
    if (rp_input_filter_has(filter, RP_FILTER_THREAD) &&
        !(own->threads = rp_input_filter_find_threads(&survey->threads, profile)))
        return out_of_memory(error);
    return !rp_input_filter_needs_labels(filter) ||
                   rp_functions_add(&survey->functions, profile, &own->frames)
               ? 0
               : out_of_memory(error);
}

static bool settle_survey(struct rp_input_filter *filter)
{
    struct rp_survey *survey = filter->survey;
    if ((filter->hides_idle && rp_why_finish(&survey->analysis) != 0) ||
        (rp_input_filter_has(filter, RP_FILTER_THREAD) && rp_why_finish(&survey->threads) != 0) ||
        (rp_input_filter_needs_labels(filter) && !rp_functions_settle(&survey->functions)) ||
        !(survey->chosen = calloc(survey->threads.threads.count + 1, sizeof(bool))))
        return false;
    for (size_t i = 0; i < filter->criteria.count; i++) {
        struct rp_criterion *criterion = &filter->criteria.items[i];
        if (criterion->kind == RP_FILTER_THREAD)
            criterion->has_matched |=
                rp_threads_choose(&survey->threads, criterion->text, survey->chosen);
    }
    rp_threads_list(&survey->threads, &filter->threads);
    return !filter->threads.failed;
}

/* The same for a type's name and its alias. */
static size_t type_key(const struct rp_profile *profile, int type, char key[256])
{
    const char *name = rp_profile_string(profile, profile->types.items[type].type);
    const struct rp_sample_type *known = rp_sample_type_named(name);
    bool is_known = known && rp_sample_type_index(profile, (int)(known - rp_sample_types)) == type;
    snprintf(key, 256, "%.200s/%.50s", is_known ? known->name : name,
             rp_profile_string(profile, profile->types.items[type].unit));
    return strlen(key);
}

const struct rp_amount *rp_input_filter_whole(const struct rp_input_filter *filter,
                                              const struct rp_profile *profile, int type)
{
    char key[256];
    uint32_t id =
        type < 0 ? 0 : rp_intern_table_find(&filter->types, key, type_key(profile, type, key));
    return id ? &filter->wholes.items[id - 1] : NULL;
}

/* `counts` says, by label set, whether its thread holds any of the selection. */
static bool add_whole(struct rp_input_filter *filter, const struct rp_profile *profile, int type,
                      const bool *counts)
{
    char key[256];
    uint32_t set_count = rp_intern_table_count(&profile->label_sets);
    struct rp_sampling *samplings = calloc(set_count + 1, sizeof *samplings);
    uint32_t id = samplings && rp_array_reserve(&filter->wholes, 1)
                      ? rp_intern_table_add(&filter->types, key, type_key(profile, type, key))
                      : 0;
    if (id > filter->wholes.count)
        filter->wholes.items[filter->wholes.count++] = (struct rp_amount){0};
    int64_t default_ns = rp_default_interval_ns(profile);
    for (uint32_t set = 0; id && set <= set_count; set++)
        if (counts[set])
            samplings[set] = rp_sampling_of(profile, set, type, default_ns);
    for (size_t i = 0; id && i < profile->samples.count; i++) {
        struct rp_amount *whole = &filter->wholes.items[id - 1];
        int64_t value = rp_profile_values(profile, i)[type];
        struct rp_uncertainty more =
            rp_uncertainty_of(value, samplings[profile->samples.items[i].labels]);
        whole->value = rp_value_add(whole->value, value);
        rp_uncertainty_add(&whole->uncertainty, &more);
    }
    free(samplings);
    return id != 0;
}

static bool add_wholes(struct rp_input_filter *filter, const struct rp_profile *profile,
                       const bool *dropped_sets)
{
    uint32_t set_count = rp_intern_table_count(&profile->label_sets);
    struct rp_why why = {0};
    uint32_t *threads = rp_input_filter_find_threads(&why, profile);
    bool *is_selected = calloc(why.threads.count + 1, sizeof(bool));
    bool *counts = calloc(set_count + 1, sizeof(bool));
    bool is_whole = threads && is_selected && counts;
    for (uint32_t id = 0; is_whole && id <= set_count; id++)
        is_selected[threads[id]] |= !dropped_sets[id];
    for (uint32_t id = 0; is_whole && id <= set_count; id++)
        counts[id] = is_selected[threads[id]];
    for (size_t type = 0; is_whole && type < profile->types.count; type++)
        is_whole = add_whole(filter, profile, (int)type, counts);
    rp_why_free(&why);
    free(threads);
    free(is_selected);
    free(counts);
    return is_whole;
}

/* A sample without a state may have computed as well, and keeps that part of its time. */
static void take_idle_time(const struct rp_why *why, const struct surveyed *own,
                           struct rp_profile *profile, bool *dropped)
{
    int wall = rp_sample_type_index(profile, RP_SAMPLE_WALL);
    int cpu = rp_sample_type_index(profile, RP_SAMPLE_CPU);
    int64_t unit_ns =
        wall < 0 ? 0 : rp_unit_ns(rp_profile_string(profile, profile->types.items[wall].unit));
    for (size_t i = own->first_span; unit_ns && i < own->end_span; i++) {
        const struct rp_why_span *span = &why->spans.items[i];
        if (!span->is_idle)
            continue;
        size_t index = span->sample - own->first_sample;
        int64_t *values = rp_profile_values(profile, index);
        values[wall] -= span->time_ns / unit_ns;
        dropped[index] = values[wall] == 0 && (cpu < 0 || values[cpu] == 0);
    }
}

/* By id, or by index. */
struct dropped {
    bool *sets, *stacks, *samples;
};

static int select_samples(struct rp_input_filter *filter, const struct rp_input *input,
                          struct rp_profile *profile, struct dropped dropped,
                          struct rp_error *error)
{
    struct rp_survey *survey = filter->survey;
    const struct surveyed *own = &survey->profiles.items[survey->applied_count];
    struct shape shape = shape_of(profile);
    if (memcmp(&shape, &own->shape, sizeof shape) != 0)
        return rp_fail(error, -EAGAIN, "its debug files changed while it was being read");
    for (uint32_t id = 0; own->threads && id <= rp_intern_table_count(&profile->label_sets); id++)
        dropped.sets[id] = !survey->chosen[own->threads[id]];
    int result = rp_input_filter_has(filter, RP_FILTER_TAG)
                     ? rp_input_filter_judge_tags(filter, input, profile, dropped.sets, error)
                     : 1;
    if (result < 0)
        return result;
    if (!rp_input_filter_judge_stacks(filter, profile, &survey->functions, &own->frames,
                                      dropped.stacks) ||
        !add_wholes(filter, profile, dropped.sets))
        return -ENOMEM;
    take_idle_time(&survey->analysis, own, profile, dropped.samples);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct rp_sample sample = profile->samples.items[i];
        dropped.samples[i] |= dropped.sets[sample.labels] || dropped.stacks[sample.stack];
    }
    filter->sample_count += profile->samples.count;
    rp_profile_drop_samples(profile, dropped.samples);
    filter->kept_count += profile->samples.count;
    return result;
}

int rp_input_filter_apply(struct rp_input_filter *filter, const struct rp_input *input,
                          struct rp_profile *profile, struct rp_error *error)
{
    if (!rp_input_filter_is_active(filter))
        return 1;
    if ((!filter->survey && rp_input_filter_survey(filter, input, profile, error) != 0) ||
        (!filter->survey->chosen && !settle_survey(filter))) {
        end_survey(filter);
        return out_of_memory(error);
    }
    struct dropped dropped = {calloc(rp_intern_table_count(&profile->label_sets) + 1, sizeof(bool)),
                              calloc(rp_intern_table_count(&profile->stacks) + 1, sizeof(bool)),
                              calloc(profile->samples.count + 1, sizeof(bool))};
    int result = dropped.sets && dropped.stacks && dropped.samples
                     ? select_samples(filter, input, profile, dropped, error)
                     : -ENOMEM;
    free(dropped.sets);
    free(dropped.stacks);
    free(dropped.samples);
    if (++filter->survey->applied_count == filter->survey->profiles.count)
        end_survey(filter);
    return result == -ENOMEM ? out_of_memory(error) : result;
}
