/* The whole path in one go: tools/demo, which links the SDK, to a local intake, and back out. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/uuid.h"
#include "exporter/exporter.h"
#include "spool/spool.h"
#include "tools/cli/commands.h"
#include "tools/cli/demo_report.h"
#include "tools/cli/local_files.h"
#include "tools/cli/output.h"
#include "tools/cli/page_file.h"
#include "tools/cli/run/job.h"
#include "tools/intake/intake.h"
#include "tools/intake/store/json_members.h"

#define DEMO_APP "rumprof-demo-app"
#define DEMO_PAGE "rumprof-demo.html"

struct demo {
    char scratch[PATH_MAX], log[PATH_MAX];
    char application_id[RP_UUID_SIZE], session_id[RP_UUID_SIZE];
    struct rp_intake *intake;
    struct rp_profile profile;
    struct rp_page_data page;
    size_t upload_count;
    int wait_status;
    struct rp_error error;
};

static int start_intake(struct demo *demo)
{
    char data[PATH_MAX];
    if (rp_cli_make_scratch(demo->scratch, demo->session_id, &demo->error) != 0)
        return -EIO;
    if (rp_spool_join(data, demo->scratch, "intake") != 0 ||
        rp_spool_join(demo->log, demo->scratch, "log") != 0)
        return rp_fail(&demo->error, -ENAMETOOLONG, "TMPDIR is too long");
    struct rp_intake_options options = {.listen = "127.0.0.1:0", .data_folder = data};
    return rp_intake_start(&options, &demo->intake, &demo->error);
}

/* The user's own keys, proxies, flags and spool have no part in it. */
static _Noreturn void become_app(const struct demo *demo, const sigset_t *mask, const char *app)
{
    char endpoint[256], home[PATH_MAX + 8], temporary[PATH_MAX + 8];
    snprintf(endpoint, sizeof endpoint, "%s" RP_INTAKE_UPLOAD_PATH, rp_intake_url(demo->intake));
    snprintf(home, sizeof home, "HOME=%s", demo->scratch);
    snprintf(temporary, sizeof temporary, "TMPDIR=%s", demo->scratch);
    char *environment[] = {home, temporary, NULL};
    int log = open(demo->log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (log >= 0 && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
        sigprocmask(SIG_SETMASK, mask, NULL) == 0)
        execle(app, app, endpoint, demo->application_id, demo->session_id, NULL, environment);
    _exit(RP_EXIT_REFUSED);
}

/* Waits for the app, passing on a request to end. */
static int wait_for(pid_t pid, const sigset_t *awaited)
{
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(awaited, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(pid, number);
    }
    return status;
}

static int run_app(struct demo *demo)
{
    char app[PATH_MAX];
    if (rp_cli_locate(app, DEMO_APP, &demo->error) != 0)
        return -ENOENT;
    static const int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    sigset_t awaited, mask;
    sigemptyset(&awaited);
    for (size_t i = 0; i < RP_COUNT(numbers); i++)
        sigaddset(&awaited, numbers[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &mask);
    if (start_intake(demo) != 0)
        return -EIO;
    rp_cli_say("profiling a small app for 3 seconds, and uploading to a local intake at %s",
               rp_intake_url(demo->intake));
    pid_t pid = fork();
    if (pid == 0)
        become_app(demo, &mask, app);
    if (pid < 0)
        return rp_fail_errno(&demo->error, "cannot start the demo app");
    demo->wait_status = wait_for(pid, &awaited);
    return demo->wait_status == 0 ? 0 : rp_fail(&demo->error, -ECHILD, "the demo app ended early");
}

static int merge_upload(struct demo *demo, int64_t id)
{
    struct rp_buffer pprof = {0};
    struct rp_profile window = {0};
    char name[32];
    snprintf(name, sizeof name, "upload %zu", ++demo->upload_count);
    bool failed =
        rp_intake_read_profile(demo->intake, id, &pprof, &demo->error) != 0 ||
        rp_page_data_add(&demo->page,
                         &(struct rp_page_upload){name, .files.pprof = {pprof.data, pprof.size}},
                         &demo->error) != 0 ||
        rp_profile_parse(&window, pprof.data, pprof.size, &demo->error) != 0 ||
        rp_export_merge(&demo->profile, &window, NULL, &demo->error) != 0;
    rp_profile_free(&window);
    rp_buffer_free(&pprof);
    return failed ? -EIO : 0;
}

static int fetch_uploads(struct demo *demo)
{
    json_t *uploads = rp_intake_list(demo->intake, demo->session_id, &demo->error);
    int result = uploads ? 0 : -EIO;
    if (uploads && json_array_size(uploads) == 0)
        result = rp_fail(&demo->error, -ENODATA, "no profile reached the intake");
    for (size_t i = 0; result == 0 && i < json_array_size(uploads); i++)
        result = merge_upload(demo, rp_member_number(json_array_get(uploads, i), "id", 0));
    json_decref(uploads);
    return result;
}

static int save(struct demo *demo, struct rp_output *output)
{
    struct rp_buffer pprof = {0};
    int result = rp_profile_write(&demo->profile, &pprof, &demo->error);
    if (result == 0)
        result = rp_output_write(output, &pprof, &demo->error);
    rp_buffer_free(&pprof);
    return result;
}

static int show(struct demo *demo, struct rp_output *output)
{
    printf("\nThe intake received %zu profiles of RUM session %s.\n\n", demo->upload_count,
           demo->session_id);
    if (rp_demo_report(stdout, &demo->profile, &demo->error) != 0)
        return -ENODATA;
    printf("\nNow profile a program of yours:\n  %s run --cpu-time -- COMMAND\n",
           program_invocation_name);
    if (output->kind != RP_OUTPUT_NONE) {
        if (save(demo, output) != 0)
            return -EIO;
        printf("Or read this profile:\n  %s why %s\n  %s top %s\n", program_invocation_name,
               output->name, program_invocation_name, output->name);
    }
    struct rp_output page = {0};
    int result = rp_output_open(&page, DEMO_PAGE, "page", &demo->error);
    if (result == 0)
        result = rp_cli_write_page(&demo->page, &page, &demo->error);
    if (result == 0) {
        printf("\nFlame graphs and a timeline of this session, where you can select the hang:\n  ");
        rp_cli_present_page(&page, true);
    }
    rp_output_close(&page);
    return result;
}

static void show_log(const struct demo *demo)
{
    struct rp_buffer log = {0};
    if (rp_file_read(demo->log, RP_MIB, &log, NULL) == 0)
        fwrite(log.data, 1, log.size, stderr);
    rp_buffer_free(&log);
}

static int run_demo(const struct rp_invocation *invocation)
{
    struct demo demo = {0};
    struct rp_output output = {0};
    const char *name = invocation->options.values[RP_OPTION_OUTPUT];
    rp_uuid_generate(demo.application_id);
    rp_uuid_generate(demo.session_id);
    bool failed = (name && rp_output_open(&output, name, NULL, &demo.error) != 0) ||
                  run_app(&demo) != 0 || fetch_uploads(&demo) != 0 || show(&demo, &output) != 0;
    if (failed) {
        show_log(&demo);
        rp_cli_say("%s", demo.error.message);
    }
    rp_intake_stop(demo.intake);
    rp_cli_remove_scratch(demo.scratch);
    rp_output_close(&output);
    rp_profile_free(&demo.profile);
    rp_page_data_free(&demo.page);
    if (WIFSIGNALED(demo.wait_status))
        return rp_job_mirror_status(demo.wait_status);
    return failed ? RP_EXIT_FAILED : RP_EXIT_OK;
}

const struct rp_command rp_demo_command = {
    .name = "demo",
    .usage = "[-o FILE]",
    .summary = "profile a small app, upload it to a local intake, and show the result",
    .description =
        "Profiles a small app, uploads it to a local intake, and prints what arrived. Then it\n"
        "writes " DEMO_PAGE " in the current folder, and opens it if there is a display.\n",
    .options = RP_OPTION_BIT(OUTPUT),
    .run = run_demo,
};
