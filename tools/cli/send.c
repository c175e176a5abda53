#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "sdk/service/in_app.h"
#include "sdk/settings/settings.h"
#include "tools/cli/commands.h"
#include "tools/report/cells.h"
#include "tools/send/send_list.h"
#include "tools/send/sender.h"
#include "transport/homes.h"

#define MAX_REPEATS 1000000
#define TAG_OPTIONS                                                                                \
    (RP_OPTION_BIT(SERVICE) | RP_OPTION_BIT(ENV) | RP_OPTION_BIT(APP_VERSION) | RP_OPTION_BIT(TAG))

struct job {
    struct rp_destination destination;
    struct rp_sender sender;
    struct rp_send_list list;
    rp_tags tags;
    int64_t rounds;
    bool is_fresh, is_stopped;
    uint64_t accepted, failed;
};

static int read_repeats(struct job *job, const struct rp_options *options, struct rp_error *error)
{
    const char *text = options->values[RP_OPTION_REPEAT];
    char *end = NULL;
    job->rounds = text ? strtoll(text, &end, 10) : 1;
    if ((end && *end) || job->rounds < 1 || job->rounds > MAX_REPEATS)
        return rp_fail(error, -EINVAL, "%s must be a whole number from 1 to %d, not '%s'",
                       rp_option_source(options, RP_OPTION_REPEAT), MAX_REPEATS, text);
    job->is_fresh = text != NULL;
    return options->values[RP_OPTION_FRESH]
               ? rp_settings_read_switch(options, RP_OPTION_FRESH, &job->is_fresh, error)
               : 0;
}

static int read_tags(rp_tags *tags, const struct rp_options *options, struct rp_error *error)
{
    const char *list = options->values[RP_OPTION_TAG], *tag = list;
    int result = 0;
    for (size_t length = 0; result == 0 && list && rp_tags_next(list, &tag, &length);)
        result = rp_tags_add(tags, tag, length, error);
    const char *service = options->values[RP_OPTION_SERVICE];
    const char *named[][2] = {
        {"service", service || rp_tags_find(tags, "service") ? service : "unnamed"},
        {"env", options->values[RP_OPTION_ENV]},
        {"version", options->values[RP_OPTION_APP_VERSION]},
    };
    for (size_t i = 0; result == 0 && i < RP_COUNT(named); i++) {
        if (!named[i][1])
            continue;
        char text[2 * RP_MAX_TAG_BYTES];
        snprintf(text, sizeof text, "%s:%s", named[i][0], named[i][1]);
        rp_tags_remove(tags, named[i][0]);
        result = rp_tags_add(tags, text, strlen(text), error);
    }
    return result;
}

static void warn_of_unused_tags(const struct job *job, const struct rp_options *options)
{
    size_t tagged_count = job->list.paths.count - job->list.untagged_count;
    for (enum rp_option option = 0; tagged_count > 0 && option < RP_OPTION_COUNT; option++)
        if (TAG_OPTIONS >> option & 1 && options->values[option] && !options->variables[option])
            rp_cli_say(
                "%s is for pprof files without tags, so it leaves %zu of the files as they are",
                rp_option_source(options, option), tagged_count);
}

static void report(struct job *job, const char *path, const struct rp_delivery *delivery)
{
    enum rp_action action = delivery->verdict.action;
    bool accepted = action == RP_ACTION_DELETE;
    const char *failure = delivery->outcome.status ? "refused" : "failed";
    rp_print_line(stdout, "%-8s  %-9s  %s: %s", accepted ? "accepted" : failure,
                  rp_protocol_name(delivery->protocol), path, delivery->outcome.detail);
    fflush(stdout);
    job->accepted += accepted;
    job->failed += !accepted;
    if (action == RP_ACTION_EXPIRE && !job->is_fresh)
        rp_cli_say("%s; --fresh moves the times up to now", delivery->verdict.advice);
    else if (delivery->verdict.advice)
        rp_cli_say("%s", delivery->verdict.advice);
    /* The next upload would fare no better. */
    job->is_stopped = action == RP_ACTION_AWAIT_FIX || action == RP_ACTION_AWAIT_NETWORK;
}

static void send_one(struct job *job, size_t upload, const struct rp_freshness *freshness)
{
    const char *path = job->list.paths.items[upload];
    const struct rp_send_file *file;
    struct rp_delivery delivery;
    struct rp_error error;
    if (rp_send_list_get(&job->list, upload, &file, &error) != 0) {
        rp_cli_say("%s", error.message);
        job->failed++;
    } else if (rp_sender_send(&job->sender, file, freshness, &delivery, &error) != 0) {
        rp_cli_say("cannot send %s: %s", path, error.message);
        job->failed++;
    } else {
        report(job, path, &delivery);
    }
}

/* The last round ends now, so that no time lies ahead. */
static int send_rounds(struct job *job)
{
    const struct rp_send_list *list = &job->list;
    for (int64_t left = job->rounds; left-- > 0 && !job->is_stopped;) {
        struct rp_freshness freshness = {.salt = {rp_random_seed(), rp_random_seed()}};
        for (size_t i = 0; i < list->paths.count && !job->is_stopped; i++) {
            freshness.shift_s = list->slots[i].shift_s - left * list->round_s;
            send_one(job, list->slots[i].upload, job->is_fresh ? &freshness : NULL);
        }
    }
    uint64_t count = (uint64_t)job->rounds * list->paths.count;
    char rest[64] = "";
    if (job->accepted + job->failed < count)
        snprintf(rest, sizeof rest, "; %" PRIu64 " not tried", count - job->accepted - job->failed);
    rp_cli_say("%s accepted %" PRIu64 " of %" PRIu64 " upload%s%s", job->destination.label,
               job->accepted, count, count == 1 ? "" : "s", rest);
    return job->accepted == count ? RP_EXIT_OK : RP_EXIT_FAILED;
}

static int run_job(struct job *job, const struct rp_invocation *invocation)
{
    const struct rp_options *options = &invocation->options;
    struct rp_error error;
    struct rp_destination_options wanted = rp_service_destination_options(options);
    wanted.names_host = false; /* the files may have been recorded anywhere */
    if (read_repeats(job, options, &error) != 0 || read_tags(&job->tags, options, &error) != 0 ||
        rp_destination_resolve(&wanted, &job->destination, &error) != 0)
        return rp_cli_fail(RP_EXIT_USAGE, "%s", error.message);
    if (!job->destination.configured)
        return rp_cli_fail(RP_EXIT_USAGE,
                           "there is no destination, so nothing was sent; give an --endpoint");
    job->list.defaults = (struct rp_send_file_defaults){&job->tags, rp_epoch_ns()};
    job->sender = (struct rp_sender){
        .destination = &job->destination,
        .keeps_saved_protocol =
            !options->values[RP_OPTION_PROTOCOL] && job->destination.has_default_protocol,
        .logger = &rp_cli_logger,
    };
    rp_homes_find(&job->sender.homes);
    if (rp_send_list_open(&job->list, invocation->operands, (size_t)invocation->operand_count,
                          &rp_cli_logger, &error) != 0 ||
        rp_client_create(&job->destination, &job->sender.client, &error) != 0)
        return rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
    if (job->is_fresh && job->rounds * job->list.round_s >= job->list.defaults.now_ns / RP_SECOND)
        return rp_cli_fail(RP_EXIT_USAGE,
                           "the files span %" PRId64 " s, so %" PRId64
                           " of each would start before 1970",
                           job->list.round_s, job->rounds);
    warn_of_unused_tags(job, options);
    signal(SIGPIPE, SIG_IGN);
    return send_rounds(job);
}

static int run_send(const struct rp_invocation *invocation)
{
    struct job job = {0};
    int status = run_job(&job, invocation);
    rp_client_destroy(job.sender.client);
    rp_buffer_free(&job.sender.homes);
    rp_send_list_free(&job.list);
    rp_tags_free(&job.tags);
    return status;
}

const struct rp_command rp_send_command = {
    .name = "send",
    .usage = "FILE... [--repeat N] [--fresh] --endpoint URL",
    .summary = "upload profiles or saved requests",
    .description =
        "FILE is any tool's pprof, an outbox entry, a saved request, a folder of those, or - for\n"
        "standard input. Nothing is sent unless all are sound. A saved request keeps its form\n"
        "unless you name a protocol, but never its credentials. --service, --env, --app-version\n"
        "and --tag describe pprof files that have no tags.\n"
        "Prints a line for each upload, and exits with 0 only if all were accepted.\n",
    .options = RP_DESTINATION_OPTIONS | TAG_OPTIONS | RP_OPTION_BIT(REPEAT) | RP_OPTION_BIT(FRESH),
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run_send,
};
