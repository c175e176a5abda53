#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands.h"
#include "tools/cli/local_files.h"
#include "tools/cli/page_file.h"
#include "tools/cli/sample_type.h"
#include "tools/inputs/input.h"
#include "tools/inputs/list.h"
#include "tools/inputs/merged.h"
#include "tools/report/folded.h"

enum { SOURCE };
static const struct rp_option_info own_options[] = {
    [SOURCE] = {.name = "source", .help = "put the text of the sampled source lines in the page"},
    {0},
};

static void report_sources(const struct rp_page_sources *sources)
{
    size_t count = rp_intern_table_count(&sources->paths);
    if (count == 0)
        rp_cli_say("there are no source lines to show: build the program with -g");
    else
        rp_cli_say("the page holds lines from %zu of the %zu source files that the profiles name",
                   sources->read_count, count);
}

static int add_file(struct rp_page_data *data, const char *path, struct rp_error *error)
{
    struct rp_input input = {0};
    int result = rp_input_read(&input, path, error);
    struct rp_page_upload upload = {
        .name = strcmp(path, "-") == 0 ? "standard input" : path,
        .files = {input.pprof, input.event,
                  input.rum_events.size ? input.rum_events : (struct rp_bytes){0}},
    };
    if (result == 0)
        result = rp_page_data_add(data, &upload, error);
    rp_input_free(&input);
    return result;
}

/* RUMPROF_OUTPUT, left over from a run, would otherwise cost the user a profile. */
static int open_output(struct rp_output *output, const char *name, bool folded,
                       const rp_names *inputs, struct rp_error *error)
{
    const char *suffix = strrchr(name, '.');
    bool is_profile = suffix && strcmp(suffix, ".pprof") == 0;
    for (size_t i = 0; i < inputs->count; i++)
        is_profile |= rp_cli_is_same_file(name, inputs->items[i]);
    if (is_profile)
        return rp_fail(error, -EINVAL, "the output, %s, names a profile: give -o another name",
                       name);
    return rp_output_open(output, name, folded ? "stacks" : "page", error);
}

/* app.pprof.html, in the current folder. */
static void name_after(char name[NAME_MAX + 1], const char *operand)
{
    char path[PATH_MAX];
    const char *base = strcmp(operand, "-") != 0 && realpath(operand, path) ? basename(path) : "";
    if (!*base || snprintf(name, NAME_MAX + 1, "%s.html", base) > NAME_MAX / 2)
        snprintf(name, NAME_MAX + 1, "rumprof.html");
}

static int write_page(const struct rp_invocation *invocation, struct rp_output *output,
                      const rp_names *inputs, struct rp_error *error)
{
    struct rp_page_data data = {.namer = invocation->namer};
    data.sources.wants_text = rp_own_value(invocation, &own_options[SOURCE]) != NULL;
    int result = 0;
    for (size_t i = 0; result == 0 && i < inputs->count; i++)
        result = add_file(&data, inputs->items[i], error);
    if (result == 0)
        result = rp_cli_write_page(&data, output, error);
    if (result == 0 && data.sources.wants_text)
        report_sources(&data.sources);
    if (result == 0)
        rp_cli_present_page(output, !invocation->options.values[RP_OPTION_OUTPUT]);
    rp_page_data_free(&data);
    return result == 0 ? RP_EXIT_OK : rp_cli_fail(RP_EXIT_FAILED, "%s", error->message);
}

static int save_folded(const struct rp_profile *profile, int type, struct rp_output *output,
                       struct rp_error *error)
{
    struct rp_buffer text = {0};
    FILE *stream = open_memstream(&text.data, &text.size);
    bool failed = !stream || rp_report_folded(stream, profile, type) != 0;
    failed |= stream && fclose(stream) != 0;
    int result = failed ? rp_fail(error, -ENOMEM, "out of memory while adding up the samples")
                        : rp_output_write(output, &text, error);
    free(text.data);
    return result;
}

static int write_folded(const struct rp_invocation *invocation, struct rp_output *output,
                        const rp_names *inputs, struct rp_error *error)
{
    struct rp_profile profile = {0};
    int type = 0;
    struct rp_merged_inputs files = {inputs->items, inputs->count, .namer = invocation->namer};
    int status = rp_inputs_merge(&files, &profile, &rp_cli_logger, error) != 0
                     ? rp_cli_fail(RP_EXIT_FAILED, "%s", error->message)
                     : rp_cli_choose_type(&invocation->options, &profile, &type);
    if (status == RP_EXIT_OK && save_folded(&profile, type, output, error) != 0)
        status = rp_cli_fail(RP_EXIT_FAILED, "%s", error->message);
    rp_profile_free(&profile);
    return status;
}

static int run_view(const struct rp_invocation *invocation)
{
    struct rp_error error;
    bool folded = invocation->is_folded;
    if (folded && rp_own_value(invocation, &own_options[SOURCE]))
        return rp_cli_fail(RP_EXIT_USAGE, "--source is for the page: folded stacks have no lines");
    char usual_name[NAME_MAX + 1] = "/dev/stdout";
    if (!folded)
        name_after(usual_name, invocation->operands[0]);
    const char *name = invocation->options.values[RP_OPTION_OUTPUT];
    rp_names inputs = {0};
    struct rp_output output = {0};
    int status;
    if (rp_inputs_list(invocation->operands, (size_t)invocation->operand_count, &inputs,
                       &rp_cli_logger, &error) != 0 ||
        open_output(&output, name ? name : usual_name, folded, &inputs, &error) != 0)
        status = rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    else
        status = (folded ? write_folded : write_page)(invocation, &output, &inputs, &error);
    rp_output_close(&output);
    rp_names_free(&inputs);
    return status;
}

const struct rp_command rp_view_command = {
    .name = "view",
    .usage = "FILE... [-o FILE.html] [--source] [--folded [--by wall|cpu]]",
    .summary = "write a page with flame graphs, a timeline and the validator's findings",
    .description =
        "FILE is any tool's pprof, an outbox entry, a saved request, a folder of those, or - for\n"
        "standard input. The page is one HTML file that loads nothing from the network.\n"
        "Without -o it is FILE.html in the current folder, and opens if there is a display.\n"
        "With --folded, folded stacks take its place, by default on standard output.\n",
    .options = RP_OPTION_BIT(OUTPUT) | RP_OPTION_BIT(FOLDED) | RP_OPTION_BIT(BY) |
               RP_OPTION_BIT(DEBUG_DIR),
    .own_options = own_options,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_view,
};
