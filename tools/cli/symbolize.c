/* rumprof symbolize */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "tools/cli/commands.h"
#include "tools/cli/output.h"
#include "tools/inputs/merged.h"
#include "tools/inputs/namer.h"

/* For each mapping, by id: how many of its addresses lack a name. NULL when memory ran out. */
static size_t *count_unnamed(const struct rp_profile *profile, size_t *named)
{
    size_t *counts = calloc(profile->mappings.count + 1, sizeof *counts);
    for (uint32_t id = 1; counts && id <= rp_intern_table_count(&profile->locations); id++) {
        struct rp_location location = rp_profile_location(profile, id);
        bool lacks_name = location.address && rp_location_lacks_name(profile, location);
        counts[location.mapping] += lacks_name;
        *named += !lacks_name && location.mapping;
    }
    return counts;
}

static int report(const struct rp_profile *profile, const struct rp_output *output)
{
    size_t named = 0, unnamed = 0, *counts = count_unnamed(profile, &named);
    if (!counts)
        return rp_cli_fail(RP_EXIT_FAILED, "out of memory");
    for (size_t id = 0; id <= profile->mappings.count; id++)
        unnamed += counts[id];
    if (named + unnamed == 0)
        rp_cli_say("wrote %s", output->name);
    else
        rp_cli_say("wrote %s, in which %zu of %zu addresses have names", output->name, named,
                   named + unnamed);
    for (size_t id = 1; id <= profile->mappings.count; id++) {
        const struct rp_mapping *mapping = &profile->mappings.items[id - 1];
        if (counts[id] > 0 && !(mapping->has & RP_HAS_LINE_NUMBERS))
            rp_cli_say("still missing: %s, for %zu address%s in %s",
                       mapping->build_id ? rp_profile_string(profile, mapping->build_id)
                                         : "a file without a build id",
                       counts[id], counts[id] == 1 ? "" : "es",
                       mapping->filename ? rp_profile_string(profile, mapping->filename)
                                         : "a file without a name");
    }
    free(counts);
    const char *comment;
    for (size_t i = 0; (comment = rp_profile_comment(profile, i)); i++)
        if (rp_comment_is_of_naming(comment))
            rp_cli_say("%s", comment + sizeof RP_COMMENT_NOTE - 1);
    return RP_EXIT_OK;
}

static int symbolize(const struct rp_invocation *invocation, struct rp_namer *namer,
                     struct rp_output *output)
{
    struct rp_error error;
    struct rp_profile profile = {0};
    struct rp_buffer bytes = {0};
    struct rp_merged_inputs inputs = {invocation->operands, (size_t)invocation->operand_count,
                                      namer, .keeps_timestamps = true};
    int status =
        rp_output_open(output, invocation->options.values[RP_OPTION_OUTPUT], NULL, &error) != 0 ||
                rp_inputs_merge(&inputs, &profile, &rp_cli_logger, &error) != 0 ||
                rp_profile_write(&profile, &bytes, &error) != 0 ||
                rp_output_write(output, &bytes, &error) != 0
            ? rp_cli_fail(RP_EXIT_FAILED, "%s", error.message)
            : report(&profile, output);
    rp_buffer_free(&bytes);
    rp_profile_free(&profile);
    return status;
}

static int run_symbolize(const struct rp_invocation *invocation)
{
    if (!invocation->options.values[RP_OPTION_OUTPUT])
        return rp_cli_fail(RP_EXIT_USAGE, "name the file to write with -o, which may be the input");
    struct rp_output output = {0};
    struct rp_namer *namer = rp_namer_create(invocation->options.values[RP_OPTION_DEBUG_DIR], true);
    int status = namer ? symbolize(invocation, namer, &output)
                       : rp_cli_fail(RP_EXIT_FAILED, "out of memory");
    rp_namer_destroy(namer);
    rp_output_close(&output);
    return status;
}

const struct rp_command rp_symbolize_command = {
    .name = "symbolize",
    .usage = "FILE... -o FILE [--debug-dir DIR]...",
    .summary = "name the frames of stripped programs from their debug files",
    .description =
        "FILE is any input of `rumprof top`. Several are added up, and the result is a pprof.\n"
        "Debug files are found by their build ids: ELF files and dSYM bundles anywhere under\n"
        "each DIR, those in /usr/lib/debug, and the profiled files themselves. The ids that are\n"
        "still missing are listed.\n",
    .options = RP_OPTION_BIT(OUTPUT) | RP_OPTION_BIT(DEBUG_DIR),
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_symbolize,
};
