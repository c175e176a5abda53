/* sdk_stress random SEED | cycles COUNT. Prints its counts as JSON. */
#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "rumprof.h"

#define THREADS 8
#define CALLS 2500
#define PICK(array) (array)[rand_r(seed) % (sizeof(array) / sizeof *(array))]

static const char *const uuids[] = {"00000000-0000-4000-8000-000000000011", "nonsense", NULL,
                                    "123E4567-E89B-42D3-A456-426614174000",
                                    "f47ac10b-58cc-4372-a567-0e02b2c3d479"};
static const char *const texts[] = {"a", "b", "c", "", NULL, "\xff\xfe", "rum.session_id"};
static const struct rumprof_options options = {sizeof options,
                                               .window_seconds = 0.1,
                                               .continuous_sample_rate = 50,
                                               .operation_sample_rate = 100,
                                               .sampling_hz = 1000,
                                               .record_cpu_time = RUMPROF_SWITCH_ON};
static _Atomic long successes;

static void compute(int steps)
{
    for (volatile int i = 0; i < steps; i++) {
    }
}

static int rare_call(unsigned *seed)
{
    static const char *const keys[] = {"profiling_record_cpu_time", "profiling_sampling_hz",
                                       "is_profiling_enabled", "unknown"};
    static const char *const values[] = {"true", "true", "false", "500", NULL, NULL};
    static const int consents[] = {1, 1, 1, 1, 0, 0, 2, 7};
    switch (rand_r(seed) % 10) {
    case 0:
    case 1:
    case 2:
        return rumprof_enable(PICK(consents), &options);
    case 3:
        return rumprof_disable();
    case 4:
        return rumprof_flush(rand_r(seed) % 20);
    case 5:
        return rumprof_set_consent(PICK(consents));
    case 6:
        return rumprof_set_session(uuids[0], PICK(uuids), 100);
    case 7:
        return rumprof_set_flag(PICK(keys), PICK(values));
    case 8:
        return rumprof_set_conditions(rand_r(seed) % 8 == 0);
    default:
        return rumprof_launch_finished(PICK(texts));
    }
}

static int random_call(unsigned *seed)
{
    struct rumprof_status status = {.size = sizeof status};
    switch (rand_r(seed) % 9) {
    case 0:
        return rumprof_set_view(PICK(texts), PICK(texts));
    case 1:
        return rumprof_set_label(PICK(texts), PICK(texts));
    case 2:
        return rumprof_operation_begin(PICK(texts), PICK(texts));
    case 3:
        return rumprof_operation_end(PICK(texts));
    case 4:
        return rumprof_report_hang(PICK(texts), time(NULL) * 1000000000LL, rand_r(seed));
    case 5:
        return rumprof_report_long_task(PICK(texts), rand_r(seed), -1 + rand_r(seed) % 9);
    case 6:
        return rumprof_set_server_time_offset(rand_r(seed) - RAND_MAX / 2);
    case 7:
        return rumprof_get_status(&status);
    default:
        return rand_r(seed) % 2 ? rare_call(seed) : 0;
    }
}

static void *make_calls(void *seed)
{
    for (int i = 0; i < CALLS; i++) {
        int result = random_call(seed);
        successes += result == 0;
        if (result > 0 || !rumprof_strerror(result))
            abort();
        compute(20000);
    }
    return NULL;
}

static void random_calls(unsigned seed)
{
    pthread_t threads[THREADS];
    unsigned seeds[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        seeds[i] = seed * THREADS + i;
        pthread_create(&threads[i], NULL, make_calls, &seeds[i]);
    }
    for (unsigned i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    rumprof_disable();
    printf("{\"successes\":%ld,", successes);
}

static long count_names(const char *path)
{
    long count = 0;
    DIR *folder = opendir(path);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

/* The number of lines, and the number that starts the first. */
static long count_lines(const char *path, long *first)
{
    long count = 0;
    char line[512];
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        if (count++ == 0 && first)
            *first = strtol(line, NULL, 10);
    if (file)
        fclose(file);
    return count;
}

static void print_holdings(const char *title)
{
    long pages = 0;
    count_lines("/proc/self/statm", &pages);
    long threads = count_names("/proc/self/task"), descriptors = count_names("/proc/self/fd");
    long timers = count_lines("/proc/self/timers", NULL);
    printf(
        "\"%s\":{\"threads\":%ld,\"descriptors\":%ld,\"timers\":%ld,\"pages\":%ld,\"heap\":%zu},",
        title, threads, descriptors, timers, pages, mallinfo2().uordblks);
}

static void cycles(long count)
{
    const long warm_up = 20;
    printf("{");
    rumprof_set_session(uuids[0], uuids[0], 100);
    for (long i = 0; i < warm_up + count; i++) {
        /* The first measurement leaves blocks in malloc's caches, which can grow the heap once. */
        if (i == warm_up / 2)
            print_holdings("warming up");
        if (i == warm_up)
            print_holdings("before");
        if (rumprof_enable(i % 4 ? RUMPROF_CONSENT_GRANTED : RUMPROF_CONSENT_PENDING, &options) !=
            0)
            abort();
        rumprof_set_label("cycle", i % 2 ? "odd" : NULL);
        rumprof_operation_begin("never ended", NULL);
        compute(100000);
        rumprof_set_conditions(i % 3 == 0);
        if (rumprof_disable() != 0)
            abort();
        rumprof_set_conditions(0);
    }
    print_holdings("after");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    if (strcmp(argv[1], "cycles") == 0)
        cycles(strtol(argv[2], NULL, 10));
    else
        random_calls((unsigned)strtoul(argv[2], NULL, 10));
    struct rumprof_status status = {.size = sizeof status};
    rumprof_get_status(&status);
    printf("\"windows\":%llu}\n", (unsigned long long)status.windows_sealed);
    return 0;
}
