/* Gives each function its name, with as little more as tells it from its namesakes. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/report/cells.h"
#include "tools/report/code_paths.h"
#include "tools/report/function_steps.h"
#include "tools/report/symbols.h"

#define MAX_STEPS 8 /* of a path */
#define SHORT_ID_LENGTH 8

/* The ways to tell a function apart, in the order in which they are tried. */
enum detail {
    BRIEF_PARAMETERS,
    PARAMETERS,
    MODULE,
    FILE_NAME,
    LINE = FILE_NAME + MAX_STEPS,
    MODULE_PATH,
    BUILD = MODULE_PATH + MAX_STEPS,
    DETAIL_COUNT
};

struct labeller {
    struct rp_functions *functions;
    RP_ARRAY(uint32_t) rivals; /* the functions that share a name */
    bool *is_overloaded;       /* by function: a namesake has other parameters */
    struct rp_intern_table taken;
};

static void append_place(struct rp_buffer *out, const struct rp_functions *functions,
                         const struct rp_sighting *function, enum detail detail)
{
    const char *module = rp_functions_string(functions, function->module);
    const char *file = rp_functions_string(functions, function->file);
    if (detail == MODULE || (detail >= MODULE_PATH && detail < BUILD))
        rp_buffer_printf(out, "%s",
                         rp_path_tail(module, detail == MODULE ? 1 : detail - MODULE_PATH + 2));
    else if (detail >= FILE_NAME && detail < LINE)
        rp_buffer_printf(out, "%s", rp_path_tail(file, detail - FILE_NAME + 1));
    else if (detail == LINE && function->source == RP_SOURCE_DECLARED)
        rp_buffer_printf(out, "%s:%" PRIu32, rp_path_tail(file, 1), function->start_line);
    else if (detail == BUILD && function->has_build_id &&
             strstr(rp_functions_string(functions, function->name), "+0x"))
        rp_buffer_printf(out, "build %.*s", SHORT_ID_LENGTH,
                         rp_functions_string(functions, function->build));
}

/* Returns the label as a string, or 0 if the function lacks that detail. */
static uint32_t spell(const struct labeller *labeller, uint32_t id, enum detail detail)
{
    struct rp_functions *functions = labeller->functions;
    const struct rp_sighting *function = rp_sighting(functions, id);
    const char *parameters =
        labeller->is_overloaded[id]
            ? rp_signature_parameters(rp_functions_string(functions, function->signature))
            : "";
    struct rp_buffer label = {0}, place = {0};
    append_place(&place, functions, function, detail);
    if (detail >= MODULE ? place.size > 0 : *parameters != '\0') {
        rp_buffer_printf(&label, "%s", rp_functions_string(functions, function->name));
        if (detail == PARAMETERS)
            rp_buffer_printf(&label, "%s", parameters);
        else
            rp_append_without_arguments(&label, parameters);
        if (place.size > 0)
            rp_buffer_printf(&label, " (%s)", place.data);
    }
    label.failed |= place.failed;
    rp_buffer_free(&place);
    return rp_functions_take(functions, &label);
}

static bool take(struct labeller *labeller, uint32_t id, uint32_t label)
{
    uint32_t known = rp_intern_table_count(&labeller->taken);
    bool is_free =
        rp_functions_intern(labeller->functions, &labeller->taken, &label, sizeof label) > known;
    if (is_free)
        rp_sighting(labeller->functions, id)->label = label;
    return is_free;
}

/* Labels those that the detail sets apart from all rivals, or else from those without a label. */
static void try_detail(struct labeller *labeller, enum detail detail, bool among_all)
{
    struct rp_functions *functions = labeller->functions;
    const uint32_t *rivals = labeller->rivals.items;
    size_t count = labeller->rivals.count;
    uint32_t *labels = rp_functions_allocate(functions, count, sizeof *labels);
    for (size_t i = 0; labels && i < count; i++)
        if (among_all || !rp_sighting(functions, rivals[i])->label)
            labels[i] = spell(labeller, rivals[i], detail);
    uint32_t *uses = rp_functions_allocate(
        functions, rp_intern_table_count(&functions->text.strings), sizeof *uses);
    for (size_t i = 0; labels && uses && i < count; i++)
        uses[labels[i]]++;
    for (size_t i = 0; labels && uses && i < count; i++)
        if (labels[i] && uses[labels[i]] == 1 && !rp_sighting(functions, rivals[i])->label)
            take(labeller, rivals[i], labels[i]);
    free(labels);
    free(uses);
}

struct name {
    uint32_t count, signature, last_number;
    bool is_overloaded;
};

/* A wrapper of the profiler's is no reason to lengthen the name of what it wraps. */
static void find_rivals(struct labeller *labeller, struct name *names)
{
    struct rp_functions *functions = labeller->functions;
    for (uint32_t id = 1; id <= functions->sightings.count; id++) {
        const struct rp_sighting *function = rp_sighting(functions, id);
        struct name *name = &names[function->name];
        if (function->function != id || function->origin == RP_ORIGIN_PROFILER)
            continue;
        name->count++;
        name->is_overloaded |=
            name->signature && function->signature && name->signature != function->signature;
        name->signature = function->signature ? function->signature : name->signature;
    }
    for (uint32_t id = 1; id <= functions->sightings.count; id++) {
        const struct rp_sighting *function = rp_sighting(functions, id);
        const struct name *name = &names[function->name];
        if (function->function != id)
            continue;
        labeller->is_overloaded[id] = name->is_overloaded;
        if (name->count > (function->origin != RP_ORIGIN_PROFILER) ||
            !take(labeller, id, function->name))
            functions->text.failed |= !rp_array_push(&labeller->rivals, id);
    }
}

static bool is_done(const struct labeller *labeller)
{
    for (size_t i = 0; i < labeller->rivals.count && !labeller->functions->text.failed; i++)
        if (!rp_sighting(labeller->functions, labeller->rivals.items[i])->label)
            return false;
    return true;
}

static void number_the_rest(struct labeller *labeller, struct name *names)
{
    struct rp_functions *functions = labeller->functions;
    for (size_t i = 0; i < labeller->rivals.count; i++) {
        const struct rp_sighting *function = rp_sighting(functions, labeller->rivals.items[i]);
        while (!function->label && !functions->text.failed) {
            struct rp_buffer label = {0};
            rp_buffer_printf(&label, "%s (#%" PRIu32 ")",
                             rp_functions_string(functions, function->name),
                             ++names[function->name].last_number);
            take(labeller, labeller->rivals.items[i], rp_functions_take(functions, &label));
        }
    }
}

void rp_functions_label(struct rp_functions *functions)
{
    struct labeller labeller = {.functions = functions};
    struct name *names = rp_functions_allocate(
        functions, rp_intern_table_count(&functions->text.strings), sizeof *names);
    labeller.is_overloaded =
        rp_functions_allocate(functions, functions->sightings.count, sizeof(bool));
    if (names && labeller.is_overloaded) {
        find_rivals(&labeller, names);
        for (int pass = 0; pass < 2; pass++)
            for (enum detail detail = 0; detail < DETAIL_COUNT && !is_done(&labeller); detail++)
                try_detail(&labeller, detail, pass == 0);
        number_the_rest(&labeller, names);
    }
    free(names);
    free(labeller.is_overloaded);
    free(labeller.rivals.items);
    rp_intern_table_free(&labeller.taken);
}
