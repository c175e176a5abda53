/* threads SCENARIO: threads that report their own clocks. */
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>

#include "work.h"

struct job {
    const char *name;
    int64_t spin_ns;
    pthread_t thread;
};

static FRAME void *burn(void *argument)
{
    const struct job *job = argument;
    int64_t start_ns = wall_ns();
    name_thread(job->name);
    spin(job->spin_ns);
    report(job->name, cpu_ns(), wall_ns() - start_ns);
    return NULL;
}

static void run_jobs(void *(*routine)(void *), struct job *jobs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        jobs[i].thread = start_thread_at(routine, &jobs[i]);
    for (size_t i = 0; i < count; i++)
        pthread_join(jobs[i].thread, NULL);
}

static void ratio(void)
{
    struct job jobs[] = {{"one", 100 * MS, 0}, {"two", 200 * MS, 0}, {"four", 400 * MS, 0}};
    run_jobs(burn, jobs, COUNT(jobs));
}

static void crowd(void)
{
    struct job jobs[16];
    for (size_t i = 0; i < COUNT(jobs); i++)
        jobs[i] = (struct job){"busy", 80 * MS, 0};
    run_jobs(burn, jobs, COUNT(jobs));
}

struct birth {
    int64_t asked_ns, until_ns;
    sem_t *reported;
};

/* Reports the least and the most that it can have lived at `until_ns`, and never ends. */
static FRAME void *stay(void *argument)
{
    const struct birth *birth = argument;
    report("least", 0, birth->until_ns - wall_ns());
    report("most", 0, birth->until_ns - birth->asked_ns);
    sem_post(birth->reported);
    nap(3600 * SECOND);
    return NULL;
}

static FRAME void *pass_by(void *unused)
{
    nap(200 * MS);
    return unused;
}

static void start_stayers(bool replace_others)
{
    sem_t reported;
    sem_init(&reported, 0, 0);
    nap(300 * MS);
    struct birth birth = {.until_ns = wall_ns() + 60 * SECOND, .reported = &reported};
    for (int i = 0; i < 8; i++) {
        if (replace_others)
            pthread_join(start_thread_at(pass_by, NULL), NULL);
        birth.asked_ns = wall_ns();
        start_thread_at(stay, &birth);
        sem_wait(&reported);
        nap(37 * MS);
    }
}

static void births(void)
{
    start_stayers(false);
}

/* Each birth follows an end, which leaves the count of threads as it was. */
static void successions(void)
{
    start_stayers(true);
}

static void block_every_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    REQUIRE(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
}

static void *mask_and_burn(void *job)
{
    block_every_signal();
    return burn(job);
}

static void masked(void)
{
    run_jobs(mask_and_burn, &(struct job){"masks itself", 150 * MS, 0}, 1);
    block_every_signal();
    run_jobs(burn, &(struct job){"born masked", 150 * MS, 0}, 1);
}

static sem_t warmed_up, main_began, finished;
static pthread_t early_threads[2];

static FRAME void before_sampler(void)
{
    spin(100 * MS);
    NO_TAIL_CALL();
}

static FRAME void *early_runner(void *unused)
{
    before_sampler();
    int64_t start_cpu_ns = cpu_ns(), start_ns = wall_ns();
    sem_post(&warmed_up);
    sem_wait(&main_began);
    spin(200 * MS);
    nap(100 * MS);
    report("early_runner", cpu_ns() - start_cpu_ns, wall_ns() - start_ns);
    report("since its birth", cpu_ns(), 0);
    sem_post(&finished);
    return unused;
}

static FRAME void *early_waiter(void *unused)
{
    sem_wait(&finished);
    report("early_waiter", 0, 0);
    return unused;
}

/* Runs before the constructor of any library, so before the sampler starts. */
static void start_early(int argc, char **argv, char **environment)
{
    (void)environment;
    if (argc != 2 || strcmp(argv[1], "early") != 0)
        return;
    sem_init(&warmed_up, 0, 0);
    sem_init(&main_began, 0, 0);
    sem_init(&finished, 0, 0);
    early_threads[0] = start_thread_at(early_waiter, NULL);
    early_threads[1] = start_thread_at(early_runner, NULL);
    sem_wait(&warmed_up);
}

__attribute__((section(".preinit_array"), used)) static __typeof__(start_early) *const early_hook =
    start_early;

static void early(void)
{
    int64_t start_ns = wall_ns();
    sem_post(&main_began);
    for (size_t i = 0; i < COUNT(early_threads); i++)
        pthread_join(early_threads[i], NULL);
    report("main", cpu_ns(), wall_ns() - start_ns);
}

static FRAME void *rename_midway(void *argument)
{
    const struct job *job = argument;
    name_thread("old name");
    spin(job->spin_ns);
    name_thread(job->name);
    spin(job->spin_ns);
    nap(300 * MS);
    report("renamed", cpu_ns(), 0);
    return NULL;
}

static void names(void)
{
    struct job jobs[] = {{"new name", 40 * MS, 0},
                         {"a) R 1 (b", 40 * MS, 0},
                         {"two\nlines", 40 * MS, 0},
                         {"half \xe2\x82", 40 * MS, 0}};
    run_jobs(rename_midway, jobs, COUNT(jobs));
}

static FRAME void *first_owner(void *tid)
{
    *(pid_t *)tid = gettid();
    name_thread("first");
    spin(150 * MS);
    nap(300 * MS);
    report("first", cpu_ns(), 0);
    return NULL;
}

static FRAME void *second_owner(void *tid)
{
    if (gettid() != *(pid_t *)tid)
        return NULL;
    name_thread("second");
    nap(300 * MS);
    spin(250 * MS);
    nap(100 * MS);
    report("second", cpu_ns(), 0);
    return tid;
}

/* Under `confine pids`, where it may choose the next id. */
static void reuse(void)
{
    REQUIRE(getpid() == 1);
    pid_t tid;
    pthread_join(start_thread_at(first_owner, &tid), NULL);
    /* The id comes free a moment after the join. */
    for (void *reused = NULL; !reused;) {
        int last_id = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
        REQUIRE(last_id >= 0 && dprintf(last_id, "%d", tid - 1) > 0);
        close(last_id);
        pthread_join(start_thread_at(second_owner, &tid), &reused);
    }
}

/* Begins as any new thread does, with every signal blocked, but stays so until it has been seen. */
static FRAME void *unmask_and_spin(void *masked_ns)
{
    sigset_t none;
    sigemptyset(&none);
    nap(*(const int64_t *)masked_ns);
    REQUIRE(pthread_sigmask(SIG_SETMASK, &none, NULL) == 0);
    nap(SECOND);
    spin(190 * MS); /* over one period at 10 Hz, and under two */
    nap(300 * MS);
    report("unmasked", cpu_ns(), 0);
    return NULL;
}

static void unmasked(void)
{
    /* The last three are parked by then. */
    static int64_t masked_ns[] = {400 * MS, 1500 * MS, 1530 * MS, 1560 * MS};
    pthread_t threads[COUNT(masked_ns)];
    sigset_t all, before;
    sigfillset(&all);
    REQUIRE(pthread_sigmask(SIG_SETMASK, &all, &before) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread_at(unmask_and_spin, &masked_ns[i]);
    REQUIRE(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"ratio", ratio},      {"crowd", crowd}, {"masked", masked}, {"early", early},
        {"names", names},      {"reuse", reuse}, {"births", births}, {"successions", successions},
        {"unmasked", unmasked}};
    REQUIRE(argc == 2);
    find_scenario(scenarios, COUNT(scenarios), argv[1])->run();
    return 0;
}
