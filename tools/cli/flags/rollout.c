/* `rumprof flags rollout`: whether sessions or installs are in, and why. */
#include "flags/rollout.h"

#include <stdlib.h>
#include <string.h>

#include "flags/sampling.h"
#include "tools/cli/flags/command.h"
#include "tools/cli/flags/lookup.h"
#include "tools/cli/json_output.h"
#include "tools/report/cells.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct inquiry {
    const struct rp_flags_lookup *lookup;
    bool are_installs;
    float session_rate;
    json_t *results; /* for --json */
    size_t count, in_cpu, profiled, both;
};

struct verdict {
    const char *id;
    bool is_session, is_profiled;
    struct rp_rollout rollout;
};

static bool awaits_session(const struct inquiry *inquiry, const struct verdict *verdict)
{
    return inquiry->lookup->settings.application_id[0] && !verdict->is_session;
}

static struct verdict judge(const struct inquiry *inquiry, const char *id, bool may_be_session)
{
    const struct rp_settings *settings = &inquiry->lookup->settings;
    char uuid[RP_UUID_SIZE];
    struct verdict verdict = {.id = id, .is_session = may_be_session && rp_uuid_parse(id, uuid)};
    float rate = (float)settings->flags[RP_FLAG_CONTINUOUS_RATE].value;
    bool is_picked = verdict.is_session
                         ? rp_sampling_picks(rp_sampling_seed_of_uuid(uuid),
                                             rp_sampling_combine(inquiry->session_rate, rate))
                         : rp_sampling_picks(rp_sampling_seed_of_text(id), rate);
    verdict.is_profiled = is_picked && settings->flags[RP_FLAG_ENABLED].value != 0 &&
                          !awaits_session(inquiry, &verdict);
    verdict.rollout = rp_rollout_decide(settings->layers, verdict.is_session ? id : NULL, id);
    return verdict;
}

static struct rp_buffer explain_cpu_time(const struct inquiry *inquiry,
                                         const struct verdict *verdict)
{
    struct rp_buffer why = {0};
    bool is_off = verdict->rollout.cohort == RP_COHORT_WALL;
    rp_flags_lookup_explain(inquiry->lookup, is_off ? RP_FLAG_CPU_TIME : RP_FLAG_CPU_TIME_ROLLOUT,
                            &why);
    rp_buffer_printf(&why, "; this id is in any rollout above %.4f", verdict->rollout.position);
    return why;
}

static struct rp_buffer explain_sampling(const struct inquiry *inquiry,
                                         const struct verdict *verdict)
{
    struct rp_buffer why = {0};
    if (inquiry->lookup->settings.flags[RP_FLAG_ENABLED].value == 0) {
        rp_flags_lookup_explain(inquiry->lookup, RP_FLAG_ENABLED, &why);
        return why;
    }
    if (awaits_session(inquiry, verdict)) {
        rp_buffer_printf(&why, "a RUM app is profiled continuously only during a session");
        return why;
    }
    rp_flags_lookup_explain(inquiry->lookup, RP_FLAG_CONTINUOUS_RATE, &why);
    if (verdict->is_session && inquiry->session_rate < 100)
        rp_buffer_printf(&why, " of the %g%% of sessions that RUM samples", inquiry->session_rate);
    rp_buffer_printf(&why, ", which %s this id", verdict->is_profiled ? "picks" : "does not pick");
    return why;
}

static const char *kind_of(const struct verdict *verdict)
{
    return verdict->is_session ? "session" : "install";
}

static json_t *describe_answer(bool is_in, struct rp_buffer why)
{
    json_t *answer = json_pack("{s:b, s:o}", "in", is_in, "why", rp_cli_json_text(why.data));
    rp_buffer_free(&why);
    return answer;
}

static json_t *describe(const struct inquiry *inquiry, const struct verdict *verdict)
{
    const struct rp_rollout *rollout = &verdict->rollout;
    return json_pack(
        "{s:o, s:s, s:s, s:f, s:o, s:o}", "id", rp_cli_json_text(verdict->id), "kind",
        kind_of(verdict), "cohort", rp_cohort_name(rollout->cohort), "position", rollout->position,
        "cpu_time", describe_answer(rollout->records_cpu_time, explain_cpu_time(inquiry, verdict)),
        "continuous", describe_answer(verdict->is_profiled, explain_sampling(inquiry, verdict)));
}

static void print_answer(const char *label, bool is_in, struct rp_buffer why)
{
    rp_print_line(stdout, "%-12s%s: %s", label, is_in ? "in" : "out", why.failed ? "" : why.data);
    rp_buffer_free(&why);
}

static void print_in_full(const struct inquiry *inquiry, const struct verdict *verdict)
{
    const struct rp_rollout *rollout = &verdict->rollout;
    rp_print_line(stdout, "%-12s%s", kind_of(verdict), verdict->id);
    printf("%-12s%s\n", "cohort", rp_cohort_name(rollout->cohort));
    print_answer("CPU time", rollout->records_cpu_time, explain_cpu_time(inquiry, verdict));
    print_answer("continuous", verdict->is_profiled, explain_sampling(inquiry, verdict));
    if (rollout->records_cpu_time && !verdict->is_profiled)
        puts("The rollout turns no profiling on: CPU time is recorded only while it is profiled.");
}

static void print_row(const struct inquiry *inquiry, const struct verdict *verdict)
{
    const struct rp_rollout *rollout = &verdict->rollout;
    if (inquiry->count == 0)
        puts("CPU-TIME  CONTINUOUS  COHORT   POSITION  KIND     ID");
    rp_print_line(stdout, "%-10s%-12s%-9s%8.4f  %-9s%s", rollout->records_cpu_time ? "in" : "out",
                  verdict->is_profiled ? "in" : "out", rp_cohort_name(rollout->cohort),
                  rollout->position, kind_of(verdict), verdict->id);
}

static void report(struct inquiry *inquiry, struct verdict verdict, bool is_alone)
{
    if (inquiry->results)
        json_array_append_new(inquiry->results, describe(inquiry, &verdict));
    else if (is_alone)
        print_in_full(inquiry, &verdict);
    else
        print_row(inquiry, &verdict);
    inquiry->count++;
    inquiry->in_cpu += verdict.rollout.records_cpu_time;
    inquiry->profiled += verdict.is_profiled;
    inquiry->both += verdict.rollout.records_cpu_time && verdict.is_profiled;
}

static char *trim(char *line)
{
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    line += strspn(line, SPACES);
    for (size_t end = strlen(line); end > 0 && strchr(SPACES, line[end - 1]);)
        line[--end] = '\0';
    return line;
}

static int report_lines(struct inquiry *inquiry)
{
    char *line = NULL;
    size_t capacity = 0;
    int status = RP_EXIT_OK;
    for (ssize_t length;
         status == RP_EXIT_OK && (length = getline(&line, &capacity, stdin)) >= 0;) {
        bool is_text = strlen(line) == (size_t)length;
        const char *id = trim(line);
        if (!is_text || strchr(id, '\r'))
            status = rp_cli_fail(
                RP_EXIT_FAILED,
                "standard input must be UTF-8, one id a line, with LF or CRLF line ends");
        else if (id[0])
            report(inquiry, judge(inquiry, id, !inquiry->are_installs), false);
    }
    free(line);
    return ferror(stdin) ? rp_cli_fail(RP_EXIT_FAILED, "cannot read standard input") : status;
}

/* The id that a program would go by, given the same options. */
static int report_own_id(struct inquiry *inquiry)
{
    const struct rp_flags_lookup *lookup = inquiry->lookup;
    const char *session = lookup->settings.session_id,
               *install = lookup->options.values[RP_OPTION_INSTALL_ID];
    char fallback[RP_DEFAULT_INSTALL_ID_SIZE];
    if (!session[0] && !install && !lookup->service)
        return rp_cli_fail(RP_EXIT_USAGE, "give an id, or --service NAME for this machine's");
    rp_rollout_default_install_id(fallback, lookup->settings.service);
    report(inquiry,
           judge(inquiry,
                 session[0] ? session
                 : install  ? install
                            : fallback,
                 session[0]),
           true);
    return RP_EXIT_OK;
}

static int report_ids(struct inquiry *inquiry, char **ids)
{
    int status = ids[0] ? RP_EXIT_OK : report_own_id(inquiry);
    for (char **id = ids; *id && status == RP_EXIT_OK; id++) {
        if (strcmp(*id, "-") == 0)
            status = report_lines(inquiry);
        else if (!**id)
            status = rp_cli_fail(RP_EXIT_USAGE, "an id is empty");
        else
            report(inquiry, judge(inquiry, *id, !inquiry->are_installs), !ids[1]);
    }
    return status;
}

static int read_options(struct inquiry *inquiry, const struct rp_options *options)
{
    struct rp_error error;
    if (rp_settings_read_switch(options, RP_OPTION_INSTALLS, &inquiry->are_installs, &error) != 0)
        return rp_cli_fail(RP_EXIT_USAGE, "%s", error.message);
    const char *rate = options->values[RP_OPTION_SESSION_RATE];
    struct rp_flag_layer percent; /* any such flag reads it */
    if (rp_flag_set_text(&percent, RP_FLAG_CONTINUOUS_RATE, rate ? rate : "100", &error) != 0)
        return rp_cli_fail(RP_EXIT_USAGE, "%s %s",
                           rp_option_source(options, RP_OPTION_SESSION_RATE), error.message);
    inquiry->session_rate = (float)percent.values[RP_FLAG_CONTINUOUS_RATE];
    return RP_EXIT_OK;
}

static int inquire(struct rp_flags_lookup *lookup, char **ids)
{
    struct inquiry inquiry = {.lookup = lookup};
    int status = read_options(&inquiry, &lookup->options);
    if (status != RP_EXIT_OK)
        return status;
    rp_flags_lookup_read(lookup);
    inquiry.results = lookup->as_json ? json_array() : NULL;
    status = report_ids(&inquiry, ids);
    fflush(stdout);
    if (status == RP_EXIT_OK && lookup->as_json)
        status = rp_flags_lookup_print_json(lookup, "ids", json_incref(inquiry.results));
    else if (status == RP_EXIT_OK && inquiry.count != 1)
        rp_cli_say("%zu ids: %zu in for CPU time, %zu profiled continuously, %zu both",
                   inquiry.count, inquiry.in_cpu, inquiry.profiled, inquiry.both);
    json_decref(inquiry.results);
    return status == RP_EXIT_OK && !rp_flags_lookup_is_sound(lookup, RP_FLAG_COUNT) ? RP_EXIT_FAILED
                                                                                    : status;
}

static int run_rollout(const struct rp_invocation *invocation)
{
    return rp_flags_with_lookup(invocation, inquire);
}

const struct rp_command rp_flags_rollout_command = {
    .name = "flags rollout",
    .usage = "[ID... | -] --service NAME [--json]",
    .summary = "say whether a session or an install is in, and why",
    .description =
        "Says whether each id is in the rollout of CPU time, whether it is profiled continuously,\n"
        "and why. A UUID is taken for a session, and anything else for an install. `-` reads one "
        "id\n"
        "a line from standard input. With no id, it answers for this machine.\n",
    .options = RP_FLAGS_FILE_OPTIONS | RP_OPTION_BIT(CPU_TIME) | RP_OPTION_BIT(SESSION_ID) |
               RP_OPTION_BIT(INSTALL_ID) | RP_OPTION_BIT(INSTALLS) | RP_OPTION_BIT(SESSION_RATE) |
               RP_OPTION_BIT(JSON),
    .max_operands = INT_MAX,
    .run = run_rollout,
};
