/* rumprof intake */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "tools/cli/commands.h"
#include "tools/intake/intake.h"
#include "tools/report/cells.h"
#include "transport/secrets.h"

#define DEFAULT_DATA_FOLDER "rumprof-intake"
#define KEY_VARIABLE "RUMPROF_INTAKE_KEY"

static void print_message(void *context, enum rp_log_level level, const char *message)
{
    (void)context;
    if (level != RP_LOG_INFO) {
        rp_log(&rp_cli_logger, level, "%s", message);
        return;
    }
    flockfile(stdout);
    rp_print_line(stdout, "%s", message);
    fflush(stdout);
    funlockfile(stdout);
}

/* By default each thread's arena would keep the most that it ever held. */
static void make_allocator_give_back(void)
{
    mallopt(M_ARENA_MAX, 4);
    mallopt(M_MMAP_THRESHOLD, 4 * RP_MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * RP_MIB);
}

static int read_options(const struct rp_options *parsed, struct rp_intake_options *options,
                        struct rp_secret *key, struct rp_error *error)
{
    const char *const *values = parsed->values;
    int result =
        rp_faults_parse(&options->faults, values[RP_OPTION_FAULTS], values[RP_OPTION_FAULT_SHARE],
                        values[RP_OPTION_FAULT_SEED], error);
    if (result == 0)
        result = rp_retention_parse(&options->retention, values[RP_OPTION_KEEP_SIZE],
                                    values[RP_OPTION_KEEP_AGE], error);
    struct rp_secret_source source = {.file = values[RP_OPTION_KEY_FILE],
                                      .variable = KEY_VARIABLE,
                                      .file_option = rp_option_source(parsed, RP_OPTION_KEY_FILE)};
    if (result == 0)
        result = rp_secret_read(key, RP_SECRET_KEY, source, error);
    options->key = key->text;
    options->allowed_hosts = values[RP_OPTION_ALLOW_HOSTS];
    return result;
}

static bool is_loopback(const char *url)
{
    return strstr(url, "//127.") || strstr(url, "//[::1]");
}

static int run_intake(const struct rp_invocation *invocation)
{
    const char *data_folder = invocation->options.values[RP_OPTION_DATA];
    struct rp_intake_options options = {
        .listen = invocation->options.values[RP_OPTION_LISTEN],
        .data_folder = data_folder ? data_folder : DEFAULT_DATA_FOLDER,
        .logger = {.write = print_message},
        .namer = invocation->namer,
    };
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);

    struct rp_intake *intake;
    struct rp_error error;
    struct rp_secret key = {0};
    make_allocator_give_back();
    int result = read_options(&invocation->options, &options, &key, &error);
    if (result == 0)
        result = rp_intake_start(&options, &intake, &error);
    if (result != 0)
        return rp_cli_fail(result == -EINVAL ? RP_EXIT_USAGE : RP_EXIT_FAILED, "%s", error.message);
    const char *url = rp_intake_url(intake);
    printf("%s" RP_INTAKE_UPLOAD_PATH "\n", url);
    fflush(stdout);
    rp_cli_say("give that URL to `rumprof run --endpoint`; uploads are kept in %s and shown at %s/",
               options.data_folder, url);
    if (!key.text[0] && !is_loopback(url))
        rp_cli_say("other machines can add and read profiles: set " KEY_VARIABLE
                   " to ask for a key");

    int received;
    sigwait(&stops, &received);
    rp_intake_stop(intake);
    return RP_EXIT_OK;
}

const struct rp_command rp_intake_command = {
    .name = "intake",
    .usage = "[--listen HOST:PORT] [--data DIR] [OPTIONS]",
    .summary = "accept uploads on this machine, validate and show them",
    .description =
        "Prints the URL to upload to, then a line for each upload, until it is interrupted.\n"
        "Its page is at /, and its JSON API under " RP_INTAKE_API_PATH ".\n"
        "Unless " KEY_VARIABLE " is set, whoever can reach it can add and read profiles.\n"
        "The defaults are " RP_INTAKE_DEFAULT_LISTEN " and ./" DEFAULT_DATA_FOLDER ".\n"
        "To test an uploader, --faults picks at random among a status (503), one with a\n"
        "Retry-After (429:2), a wait (delay:0.5), a reset before storing (reset) and one after "
        "(lost).\n",
    .options = RP_OPTION_BIT(LISTEN) | RP_OPTION_BIT(DATA) | RP_OPTION_BIT(FAULTS) |
               RP_OPTION_BIT(FAULT_SHARE) | RP_OPTION_BIT(FAULT_SEED) | RP_OPTION_BIT(KEY_FILE) |
               RP_OPTION_BIT(ALLOW_HOSTS) | RP_OPTION_BIT(KEEP_SIZE) | RP_OPTION_BIT(KEEP_AGE) |
               RP_OPTION_BIT(DEBUG_DIR),
    .run = run_intake,
};
