/*
 * A host that makes one SDK call for each line of its input, and prints the result on a line.
 * Tabs part the words, and \N is NULL. tests/support/sdk.py drives it.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

#include "rumprof.h"
#include "rumprof_service.h"
#include "tests/programs/accuracy/work.h"

#define MAX_WORDS 16
#define WATCHDOG_SECONDS 120
#define UNTOUCHED 0x55

static char *words[MAX_WORDS];
static struct rumprof_service *service;
static volatile sig_atomic_t signals_seen;

#define COMPUTING(name)                                                                            \
    static FRAME void name(int64_t duration_ns)                                                    \
    {                                                                                              \
        FOR_CPU_TIME (duration_ns)                                                                 \
            COMPUTE();                                                                             \
    }
#define WAITING(name)                                                                              \
    static FRAME void name(int64_t duration_ns)                                                    \
    {                                                                                              \
        REQUIRE(usleep((useconds_t)(duration_ns / 1000)) == 0);                                    \
        NO_TAIL_CALL();                                                                            \
    }
COMPUTING(compute_a)
COMPUTING(compute_b)
WAITING(wait_a)
WAITING(wait_b)

const struct rumprof_options *rumprof_launch_options(void)
{
    static struct rumprof_options options = {.size = sizeof options};
    options.spool = getenv("LAUNCH_SPOOL");
    return options.spool ? &options : NULL;
}

static bool is(const char *word, const char *text)
{
    return word && strcmp(word, text) == 0;
}

static int64_t number(const char *word)
{
    return word ? strtoll(word, NULL, 10) : 0;
}

static float real(const char *word, float otherwise)
{
    return word ? strtof(word, NULL) : otherwise;
}

static void print_log(void *context, enum rumprof_log_level level, const char *message)
{
    (void)level;
    printf("%s %s\n", (const char *)context, message);
}

/* The value of the word `key=value`, or NULL. */
static const char *text_option(const char *key)
{
    size_t size = strlen(key);
    for (char **word = words + 2; *word; word++)
        if (strncmp(*word, key, size) == 0 && (*word)[size] == '=')
            return *word + size + 1;
    return NULL;
}

static float number_option(const char *key, float otherwise)
{
    return real(text_option(key), otherwise);
}

static int enable(void)
{
    const char *tags[] = {text_option("tag"), NULL};
    struct {
        struct rumprof_options known;
        uint64_t later;
    } options = {
        {
            .size = (size_t)number_option("size", sizeof options),
            .service = text_option("service"),
            .tags = tags,
            .application_id = text_option("application_id"),
            .spool = text_option("spool"),
            .window_seconds = number_option("window_seconds", 0),
            .continuous_sample_rate = number_option("continuous_sample_rate", 0),
            .app_launch_sample_rate = number_option("app_launch_sample_rate", 0),
            .operation_sample_rate = number_option("operation_sample_rate", 0),
            .sampling_hz = (int)number_option("sampling_hz", 0),
            .record_cpu_time = (enum rumprof_switch)number_option("record_cpu_time", 0),
            .cpu_time_rollout = number_option("cpu_time_rollout", 0),
            .log = print_log,
            .log_context = "log",
        },
        (uint64_t)number_option("later", 0),
    };
    return rumprof_enable((enum rumprof_consent)number(words[1]), &options.known);
}

static int print_status(void)
{
    struct rumprof_status status = {.size = sizeof status};
    int result = rumprof_get_status(&status);
    printf("status {\"state\": %d, \"consent\": %d, \"records_cpu_time\": %d, \"sampling_hz\": %d, "
           "\"launch_spool_differs\": %d, \"windows_sealed\": %" PRIu64 ", \"reason\": \"%s\", "
           "\"cohort\": \"%s\", \"flags_version\": %" PRIu64 ", \"profiling_killed_by\": \"%s\", "
           "\"cpu_time_killed_by\": \"%s\", \"flags_problem\": \"%s\", "
           "\"events_lost\": %" PRIu64 "}\n",
           status.state, status.consent, status.records_cpu_time, status.sampling_hz,
           status.launch_spool_differs, status.windows_sealed, status.reason, status.cohort,
           status.flags_version, status.profiling_killed_by, status.cpu_time_killed_by,
           status.flags_problem, status.events_lost);
    return result;
}

/* As a caller whose struct has another size: how many bytes were written, or the error. */
static int measure_status(size_t size)
{
    union {
        struct rumprof_status status;
        unsigned char bytes[2048];
    } room;
    memset(&room, UNTOUCHED, sizeof room);
    room.status.size = size;
    int result = rumprof_get_status(&room.status), written = sizeof room;
    while (room.bytes[written - 1] == UNTOUCHED)
        written--;
    return result ? result : written;
}

static int work(const char *name, int64_t duration_ms)
{
    (is(name, "compute_a")   ? compute_a
     : is(name, "compute_b") ? compute_b
     : is(name, "wait_a")    ? wait_a
                             : wait_b)(duration_ms * MS);
    return 0;
}

static int switch_views(void)
{
    for (int64_t round = 0; round < number(words[3]); round++) {
        REQUIRE(rumprof_set_view("a", "View A") == 0);
        work(words[1], 50);
        REQUIRE(rumprof_set_view("b", "View B") == 0);
        work(words[2], 50);
    }
    return 0;
}

static void *work_with_label(void *unused)
{
    REQUIRE(rumprof_set_label(words[1], words[2]) == 0);
    work(words[3], number(words[4]));
    return unused;
}

static int run_thread(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, work_with_label, NULL) == 0);
    return pthread_join(thread, NULL);
}

static void count_signal(int signal)
{
    (void)signal;
    signals_seen++;
}

/* How many SIGURGs a handler gets while this computes, or -1 if the handler is displaced. */
static int count_signals(void)
{
    void (*before)(int) = signal(SIGURG, count_signal);
    compute_a(100 * MS);
    return signal(SIGURG, before) == count_signal ? signals_seen : -1;
}

/* The child answers with 0 and reads on. The parent answers the child's `exit` with its status. */
static int fork_and_wait(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        alarm(WATCHDOG_SECONDS);
    REQUIRE(child == 0 || waitpid(child, &status, 0) == child);
    return status;
}

static int enable_other_copy(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library != NULL);
    __typeof__(rumprof_enable) *other = dlsym(library, "rumprof_enable");
    REQUIRE(other && other != rumprof_enable);
    return other(RUMPROF_CONSENT_GRANTED, NULL);
}

static enum rumprof_upload_result save_upload(void *context, const struct rumprof_upload *upload)
{
    (void)context;
    FILE *event = fopen("event.json", "w"), *pprof = fopen(upload->pprof_name, "w");
    REQUIRE(event && pprof);
    fputs(upload->event, event);
    fwrite(upload->pprof, 1, upload->pprof_size, pprof);
    REQUIRE(fclose(event) == 0 && fclose(pprof) == 0);
    return RUMPROF_UPLOAD_TAKEN;
}

/* With no endpoint, the latest upload is saved in the current folder. */
static int start_service(const char *endpoint)
{
    const char *token = text_option("client_token");
    struct rumprof_service_options options = {
        .size = sizeof options,
        .service = text_option("service"),
        .application_id = text_option("application_id"),
        .endpoint = endpoint,
        .client_token = token ? token : "token",
        .basic_auth = text_option("basic_auth"),
        .headers = text_option("headers"),
        .quota_url = text_option("quota_url"),
    };
    options.upload = endpoint ? NULL : save_upload;
    return rumprof_service_start(&options, &service);
}

static int flood_and_end(const char *hang)
{
    while (rumprof_report_long_task("flood", 1, 1) == 0) {
    }
    return rumprof_hang_end(hang);
}

static int perform(const char *name)
{
#define CALL(word, expression)                                                                     \
    if (is(name, word))                                                                            \
    return expression
    CALL("enable", enable());
    CALL("enable_with_null", rumprof_enable(RUMPROF_CONSENT_GRANTED, NULL));
    CALL("disable", rumprof_disable());
    CALL("flush", rumprof_flush((int)number(words[1])));
    CALL("consent", rumprof_set_consent((enum rumprof_consent)number(words[1])));
    CALL("session", rumprof_set_session(words[1], words[2], real(words[3], 0)));
    CALL("view", rumprof_set_view(words[1], words[2]));
    CALL("label", rumprof_set_label(words[1], words[2]));
    CALL("option", rumprof_set_option(words[1], words[2]));
    CALL("flag", rumprof_set_flag(words[1], words[2]));
    CALL("conditions", rumprof_set_conditions((unsigned)number(words[1])));
    CALL("offset", rumprof_set_server_time_offset(number(words[1])));
    CALL("launch_finished", rumprof_launch_finished(words[1]));
    CALL("begin", rumprof_operation_begin(words[1], words[2]));
    CALL("end", rumprof_operation_end(words[1]));
    CALL("hang", rumprof_report_hang(words[1], number(words[2]), number(words[3])));
    CALL("long_task", rumprof_report_long_task(words[1], number(words[2]), number(words[3])));
    CALL("hang_begin", rumprof_hang_begin(words[1]));
    CALL("hang_end", rumprof_hang_end(words[1]));
    CALL("flood_and_end", flood_and_end(words[1]));
    CALL("watch", rumprof_watch_thread((int)number(words[1])));
    CALL("busy", rumprof_thread_busy());
    CALL("idle", rumprof_thread_idle());
    CALL("status", print_status());
    CALL("status_of_size", measure_status((size_t)number(words[1])));
    CALL("status_into_null", rumprof_get_status(NULL));
    CALL("strerror", printf("log %s\n", rumprof_strerror((int)number(words[1]))) < 0);
    CALL("service_start", start_service(words[1]));
    CALL("service_flush", rumprof_service_flush(service, (int)number(words[1])));
    CALL("service_stop", rumprof_service_stop(service, (int)number(words[1])));
    CALL("work", work(words[1], number(words[2])));
    CALL("switch_views", switch_views());
    CALL("thread", run_thread());
    CALL("count_signals", count_signals());
    CALL("chroot", chroot("."));
    CALL("fork", fork_and_wait());
    CALL("enable_other_copy", enable_other_copy(words[1]));
    REQUIRE(is(name, "exit"));
    exit(0);
}

int main(void)
{
    static char line[65536];
    alarm(WATCHDOG_SECONDS);
    while (fgets(line, sizeof line, stdin)) {
        char *rest = line;
        line[strcspn(line, "\n")] = '\0';
        memset(words, 0, sizeof words);
        for (int i = 0; rest && i < MAX_WORDS - 1; i++) {
            char *word = strsep(&rest, "\t");
            words[i] = is(word, "\\N") ? NULL : word;
        }
        printf("%d\n", perform(line));
        fflush(stdout);
    }
    return 0;
}
