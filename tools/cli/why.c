#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/filter_options.h"
#include "tools/cli/json_output.h"
#include "tools/inputs/input.h"
#include "tools/inputs/list.h"
#include "tools/report/cells.h"
#include "tools/why/json.h"
#include "tools/why/wording.h"

#define JSON_FORMAT 1
#define USUAL_EVENTS 3
#define MAX_LISTED 20

enum { EVENT, THREAD };
static const struct rp_option_info own_options[] = {
    [EVENT] = {.name = "event",
               .argument = "ID",
               .help = "the hang, long task, operation or launch with this id or name"},
    [THREAD] = {.name = "thread",
                .argument = "NAME",
                .help = "only the threads with this name or id"},
    {0},
};

static int add_file(struct rp_why *why, struct rp_namer *namer, const char *path,
                    struct rp_error *error)
{
    struct rp_input input = {0};
    struct rp_profile profile = {0};
    struct rp_error cause;
    int result = rp_input_read(&input, path, error);
    if (result == 0 &&
        (result = rp_profile_parse(&profile, input.pprof.data, input.pprof.size, &cause)) != 0)
        rp_error_set(error, "%s: %s", path, cause.message);
    if (result == 0)
        result = rp_namer_apply(namer, &profile, error);
    if (result == 0)
        rp_why_add(why, &profile, input.rum_events.data, input.rum_events.size);
    rp_profile_free(&profile);
    rp_input_free(&input);
    return result;
}

static int analyse(struct rp_why *why, const struct rp_invocation *invocation)
{
    struct rp_error error;
    rp_names paths = {0};
    int result = rp_inputs_list(invocation->operands, (size_t)invocation->operand_count, &paths,
                                &rp_cli_logger, &error);
    for (size_t i = 0; result == 0 && i < paths.count; i++)
        result = add_file(why, invocation->namer, paths.items[i], &error);
    rp_names_free(&paths);
    if (result != 0)
        return rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    if (rp_why_finish(why) != 0)
        return rp_cli_fail(RP_EXIT_FAILED, "out of memory while adding up the samples");
    return why->spans.count > 0
               ? RP_EXIT_OK
               : rp_cli_fail(RP_EXIT_FAILED, "there is no wall time or CPU time to explain");
}

static void print_event(FILE *stream, const struct rp_why *why, const struct rp_why_event *event)
{
    rp_print_line(stream, "  %s  %s%s of %s%s%s", rp_why_string(why, event->id),
                  event->is_fatal ? "fatal " : "", rp_why_event_noun(event->kind),
                  rp_format_amount(event->end_ns - event->start_ns, RP_UNIT_NANOSECONDS).text,
                  event->name ? ": " : "", rp_why_string(why, event->name));
}

/* By its id, or else the longest one with that name or of that kind. */
static int select_event(const struct rp_why *why, const char *wanted,
                        struct rp_why_selection *selection)
{
    for (size_t i = 0; i < why->events.count; i++) {
        const struct rp_why_event *event = &why->events.items[i];
        bool has_id = strcmp(rp_why_string(why, event->id), wanted) == 0;
        if (has_id || (!selection->event && (strcmp(rp_why_string(why, event->name), wanted) == 0 ||
                                             strcmp(rp_why_event_noun(event->kind), wanted) == 0)))
            selection->event = event;
        if (has_id)
            break;
    }
    if (selection->event)
        return RP_EXIT_OK;
    rp_cli_say("there is no event '%s'%s", wanted,
               why->events.count ? ". These are the longest:" : ", nor any other");
    for (size_t i = 0; i < RP_MIN(why->events.count, MAX_LISTED); i++)
        print_event(stderr, why, &why->events.items[i]);
    if (why->events.count > MAX_LISTED)
        fprintf(stderr, "  and %zu more\n", why->events.count - MAX_LISTED);
    return RP_EXIT_FAILED;
}

static int select_threads(const struct rp_why *why, const char *wanted, bool *chosen)
{
    if (rp_threads_choose(why, wanted, chosen))
        return RP_EXIT_OK;
    struct rp_choices threads = {0};
    rp_threads_list(why, &threads);
    int status = rp_cli_miss_thread(&threads, wanted);
    rp_choices_free(&threads);
    return status;
}

static size_t select_usual_events(const struct rp_why *why, struct rp_why_selection *selections)
{
    size_t count = 0;
    for (size_t i = 0; i < why->events.count && count < USUAL_EVENTS; i++)
        if (why->events.items[i].kind == RP_WHY_HANG || why->events.items[i].kind == RP_WHY_LAUNCH)
            selections[count++].event = &why->events.items[i];
    return count;
}

static void print_other_events(const struct rp_why *why, const struct rp_why_selection *selections,
                               size_t count)
{
    for (size_t i = 0, listed = 0; i < why->events.count && listed < USUAL_EVENTS; i++) {
        bool is_explained = false;
        for (size_t each = 0; each < count; each++)
            is_explained |= selections[each].event == &why->events.items[i];
        if (is_explained)
            continue;
        if (listed++ == 0)
            puts("\nThe longest other events, for --event:");
        print_event(stdout, why, &why->events.items[i]);
    }
}

static int show(const struct rp_why *why, const struct rp_invocation *invocation, bool *chosen)
{
    const char *event = rp_own_value(invocation, &own_options[EVENT]);
    const char *thread = rp_own_value(invocation, &own_options[THREAD]);
    struct rp_why_selection selections[USUAL_EVENTS + 1] = {{.threads = thread ? chosen : NULL}};
    if ((event && select_event(why, event, selections) != RP_EXIT_OK) ||
        (thread && select_threads(why, thread, chosen) != RP_EXIT_OK))
        return RP_EXIT_FAILED;
    size_t count = 1 + (event || thread ? 0 : select_usual_events(why, selections));
    if (invocation->as_json)
        return rp_cli_print_json(JSON_FORMAT, rp_why_json(why, selections, count));
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "\n" : "", stdout);
        if (rp_why_print(stdout, why, selections[i]) != 0)
            return rp_cli_fail(RP_EXIT_FAILED, "out of memory");
    }
    if (!event && !thread)
        print_other_events(why, selections, count);
    return RP_EXIT_OK;
}

static int run_why(const struct rp_invocation *invocation)
{
    struct rp_why why = {0};
    int status = analyse(&why, invocation);
    bool *chosen = calloc(why.threads.count + 1, sizeof *chosen);
    if (status == RP_EXIT_OK)
        status =
            chosen ? show(&why, invocation, chosen) : rp_cli_fail(RP_EXIT_FAILED, "out of memory");
    free(chosen);
    rp_why_free(&why);
    return status;
}

const struct rp_command rp_why_command = {
    .name = "why",
    .usage = "FILE... [--event ID] [--thread NAME] [--json]",
    .summary = "explain a hang, an operation, a thread or a whole profile in a few lines",
    .description =
        "FILE is any tool's pprof, a .cpuprofile, gperftools' CPU profile, an outbox entry, a\n"
        "saved request, a folder of those, or - for standard input. The largest cause comes\n"
        "first: computing, waiting for a core, or a wait of some kind. Under a wait for a lock\n"
        "stands what its holder did meanwhile.\n"
        "Without options, it explains the longest hangs, and then all time that was not idle.\n",
    .options = RP_OPTION_BIT(JSON) | RP_OPTION_BIT(DEBUG_DIR),
    .own_options = own_options,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_why,
};
