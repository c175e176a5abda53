/* `rumprof flags list` and `get`. */

#include "tools/cli/flags/command.h"
#include "tools/cli/flags/lookup.h"
#include "tools/cli/flags/services.h"
#include "tools/cli/json_output.h"
#include "tools/report/cells.h"

#define OPTIONS (RP_FLAGS_FILE_OPTIONS | RP_FLAGS_VALUE_OPTIONS | RP_OPTION_BIT(JSON))

static bool is_overridden(const struct rp_flags_lookup *lookup, enum rp_flag flag,
                          enum rp_layer layer)
{
    return layer != RP_LAYER_BUILT_IN && layer != lookup->settings.flags[flag].layer &&
           lookup->settings.layers[layer].is_set[flag];
}

static json_t *describe_value(const struct rp_flags_lookup *lookup, enum rp_flag flag,
                              enum rp_layer layer, double value)
{
    return json_pack("{s:o, s:s, s:o}", "value", rp_cli_json_flag_value(flag, value), "source",
                     rp_layer_name(layer), "origin",
                     rp_cli_json_text(rp_flags_lookup_origin(lookup, flag, layer)));
}

static json_t *describe_flag(const struct rp_flags_lookup *lookup, enum rp_flag flag)
{
    struct rp_flag_decision decision = lookup->settings.flags[flag];
    json_t *described = describe_value(lookup, flag, decision.layer, decision.value);
    json_t *overridden = json_array();
    for (enum rp_layer layer = RP_LAYER_COUNT; layer-- > 0;)
        if (is_overridden(lookup, flag, layer))
            json_array_append_new(
                overridden,
                describe_value(lookup, flag, layer, lookup->settings.layers[layer].values[flag]));
    json_object_set_new(described, "kill_switch", json_boolean(decision.killed));
    json_object_set_new(described, "overridden", overridden);
    return described;
}

/* RP_FLAG_COUNT means all. */
static int print_json(const struct rp_flags_lookup *lookup, enum rp_flag wanted)
{
    json_t *flags = json_object();
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        if (wanted == flag || wanted == RP_FLAG_COUNT)
            json_object_set_new(flags, rp_flag_table[flag].key, describe_flag(lookup, flag));
    return rp_flags_lookup_print_json(lookup, "flags", flags);
}

static void print_row(const struct rp_flags_lookup *lookup, const char *label, enum rp_flag flag,
                      struct rp_flag_decision setting)
{
    char value[RP_FLAG_TEXT_SIZE];
    const char *origin = rp_flags_lookup_origin(lookup, flag, setting.layer);
    rp_print_line(stdout, "%-34s%-8s %-*s%s%s", label, rp_flag_format(flag, setting.value, value),
                  origin[0] ? 13 : 0, rp_layer_name(setting.layer), origin,
                  setting.killed ? " (kill switch)" : "");
}

static void print_heading(const char *label, const char *text, const char *otherwise)
{
    rp_print_line(stdout, "%-16s%s", label, text && text[0] ? text : otherwise);
}

static void print_table(const struct rp_flags_lookup *lookup)
{
    const struct rp_settings *settings = &lookup->settings;
    print_heading("service", lookup->service, "not named");
    print_heading("defaults plist", settings->defaults, "none");
    print_heading("spool", settings->spool, "none found");
    if (settings->layers[RP_LAYER_REMOTE].version)
        printf("%-16sversion %llu\n", "remote flags",
               (unsigned long long)settings->layers[RP_LAYER_REMOTE].version);
    printf("\n%-34s%-8s %-13s%s\n", "FLAG", "VALUE", "LAYER", "FROM");
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        print_row(lookup, rp_flag_table[flag].key, flag, settings->flags[flag]);
        for (enum rp_layer layer = RP_LAYER_COUNT; layer-- > 0;)
            if (is_overridden(lookup, flag, layer))
                print_row(lookup, "  overrides", flag,
                          (struct rp_flag_decision){.value = settings->layers[layer].values[flag],
                                                    .layer = layer});
    }
}

static int show(struct rp_flags_lookup *lookup, char **operands)
{
    enum rp_flag flag = operands[0] ? rp_flags_find_typed(operands[0]) : RP_FLAG_COUNT;
    if (operands[0] && flag == RP_FLAG_COUNT)
        return RP_EXIT_USAGE;
    rp_flags_lookup_read(lookup);
    char value[RP_FLAG_TEXT_SIZE];
    int status = RP_EXIT_OK;
    if (lookup->as_json)
        status = print_json(lookup, flag);
    else if (operands[0])
        puts(rp_flag_format(flag, lookup->settings.flags[flag].value, value));
    else
        print_table(lookup);
    return rp_flags_lookup_is_sound(lookup, flag) ? status : RP_EXIT_FAILED;
}

static int run_get(const struct rp_invocation *invocation)
{
    return rp_flags_with_lookup(invocation, show);
}

static int run_list(const struct rp_invocation *invocation)
{
    if (rp_flags_names_service(&invocation->options))
        return rp_flags_with_lookup(invocation, show);
    if (invocation->as_json)
        return rp_cli_print_json(RP_FLAGS_JSON_FORMAT,
                                 json_pack("{s:o}", "services", rp_flags_find_services()));
    rp_flags_print_services(stdout);
    return RP_EXIT_OK;
}

const struct rp_command rp_flags_list_command = {
    .name = "flags list",
    .usage = "[--service NAME | --spool DIR | --defaults FILE] [--json]",
    .summary = "show each flag's value, its layer and its file",
    .description =
        "Shows the flags as a program started in this environment would find them: each value,\n"
        "where it comes from, and what it overrides. It exits with 1 if a file is damaged or gets\n"
        "a flag wrong. With neither a name nor a path, it lists the services that it finds.\n",
    .options = OPTIONS,
    .run = run_list,
};

const struct rp_command rp_flags_get_command = {
    .name = "flags get",
    .usage = "KEY --service NAME",
    .summary = "print one flag's value",
    .description =
        "Prints the value in effect, whichever layer it comes from. It exits with 1 if a file is\n"
        "damaged or gets this flag wrong.\n",
    .options = OPTIONS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_get,
    .print_reference = rp_flags_print_reference,
};
