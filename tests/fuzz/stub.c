/*
 * A host that writes anything into the memory that it shares with the observer, through a loop and
 * into a window. The input is a `struct scene`, and the events of two ticks.
 */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "exporter/accounting.h"
#include "sampler/linux/remote/module_file.h"
#include "sampler/linux/remote/remote.h"
#include "sampler/loop.h"
#include "spool/format/layout.h"
#include "spool/format/window.h"
#include "tests/fuzz/support/harness.h"

#define NO_PROCESS (1 << 23) /* more than the kernel gives out */
#define START_NS (1000 * RP_SECOND)
#define PERIOD_NS (10 * RP_MS)
#define QUEUES 2

struct scene {
    uint8_t page[offsetof(struct rp_stub_page, executable.header) + 128];
    /* Each is the difference, bit by bit, from what a stub would write. */
    uint64_t head, committed, drops;
    uint16_t first_size;
    uint8_t is_nested, second_queue;
};

static int64_t now_ns;
static size_t sample_count;

STAND_IN(int64_t, rp_monotonic_ns, void)
{
    return now_ns += 1000;
}

/* The harness `modules` has the files. */
STAND_IN(int, rp_host_file_open, void)
{
    return -1;
}

static void send_events(struct rp_stub_page *page, unsigned queue, const struct scene *scene,
                        struct rp_bytes events)
{
    struct rp_queue_counters *counters = &page->counters[queue];
    uint64_t half = counters->head & RP_QUEUE_SECOND_HALF;
    memcpy((char *)page + rp_stub_queue_offset(queue) + (half ? rp_stub_half_size(queue) : 0),
           events.data, events.size);
    counters->head = (RP_QUEUE_OPEN | half | events.size) ^ scene->head;
    counters->committed[half != 0] = events.size ^ scene->committed;
    counters->drops = scene->drops;
}

static void observe(const struct scene *scene, struct rp_bytes events, int file,
                    struct rp_stub_page *page)
{
    struct rp_identity identity = rp_identity_current();
    struct rp_remote *remote = rp_remote_open(NO_PROCESS, -1, &identity, RP_SAMPLER_TIMER,
                                              (struct rp_remote_start){.time_ns = START_NS});
    rp_remote_greet(remote, scene->is_nested & 1 ? 1 : NO_PROCESS, RP_STUB_SAMPLES, file);
    struct rp_sampler_config config = {.spool = fuzz_folder(),
                                       .spool_size = RP_MIB,
                                       .spool_age_ns = INT64_MAX / 2,
                                       .process_name = "host",
                                       .home = "",
                                       .run_id = ""};
    rp_remote_describe(remote, &config);
    struct rp_plan plan = {.config = &config,
                           .purpose = RP_PURPOSE_CONTINUOUS,
                           .consent = RP_CONSENT_GRANTED,
                           .repeats_consent = true,
                           .records_cpu_time = true,
                           .cohort = "all",
                           .period_ns = PERIOD_NS,
                           .window_ns = RP_SECOND,
                           .expiry_ns = INT64_MAX};
    struct rp_history history = {0};
    struct rp_loop *loop = rp_loop_new(&plan, &history);
    rp_loop_open(loop);
    for (unsigned tick = 0; tick < 2; tick++) {
        send_events(page, tick & scene->second_queue, scene,
                    bytes_take(&events, tick == 0 ? scene->first_size : RP_MIB / 2));
        rp_loop_tick(loop, now_ns += PERIOD_NS, 1);
        rp_loop_write(loop, now_ns, true, true);
    }
    rp_remote_poll(remote, now_ns += PERIOD_NS, false, &(int64_t){0});
    rp_loop_close(loop, NULL);
    rp_loop_free(loop, NULL);
    rp_remote_free(remote);
    rp_module_files_expire(INT64_MAX);
}

/* Whatever the host wrote, its window is whole. */
static void require_readable(struct rp_bytes bytes)
{
    struct rp_bytes file = bytes_copy(bytes);
    struct rp_window window = {.file = {.data = (char *)file.data, .size = file.size}};
    rp_slices slices = {0};
    REQUIRE(rp_window_parse(&window, "the window", NULL) == 0 && window.seal == RP_SEAL_LAST);
    REQUIRE(rp_account(&window, &slices) == 0);
    sample_count = window.running.count;
    free(slices.items);
    rp_window_free(&window);
}

static void check_window(const char *folder)
{
    char pattern[PATH_MAX + 8];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    REQUIRE(fuzz_for_files(pattern, require_readable) == 1 && glob(pattern, 0, NULL, &found) == 0);
    unlink(found.gl_pathv[0]);
    globfree(&found);
}

void fuzz_one(struct rp_bytes input)
{
    struct scene scene;
    if (input.size < sizeof scene)
        return;
    memcpy(&scene, bytes_take(&input, sizeof scene).data, sizeof scene);
    size_t size = rp_stub_queue_offset(QUEUES);
    int file = memfd_create("stub", MFD_ALLOW_SEALING);
    REQUIRE(ftruncate(file, (off_t)size) == 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(page != MAP_FAILED);
    memcpy(page, scene.page, sizeof scene.page);

    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/" RP_WINDOWS_FOLDER, fuzz_folder());
    mkdir(folder, 0700);
    now_ns = START_NS;
    observe(&scene, input, file, page);
    munmap(page, size);
    close(file);
    check_window(folder);
}

static void add_life(struct rp_buffer *seed, enum rp_event_kind kind, int64_t after_ns)
{
    struct rp_life_event life = {{sizeof life, kind},
                                 .task = 7,
                                 .time_ns = START_NS + after_ns,
                                 .cpu_ns = after_ns / 2,
                                 .period_ns = PERIOD_NS,
                                 .name = "worker"};
    rp_buffer_append(seed, &life, sizeof life);
}

static void add_sample(struct rp_buffer *seed, int64_t after_ns)
{
    const uint64_t stack[4] = {0x5010, 0x1020};
    struct rp_sample_event sample = {{sizeof sample + sizeof stack, RP_EVENT_SAMPLE},
                                     .task = 7,
                                     .period_ns = PERIOD_NS,
                                     .time_ns = START_NS + after_ns,
                                     .parts = {{0x5000, sizeof stack}},
                                     .loader_generation = 1};
    rp_register_set(&sample.registers, RP_REG_PC, 0x1010);
    rp_register_set(&sample.registers, RP_REG_SP, 0x5000);
    rp_buffer_append(seed, &sample, sizeof sample);
    rp_buffer_append(seed, stack, sizeof stack);
}

static void add_module(struct rp_buffer *seed)
{
    const struct {
        Elf64_Ehdr elf;
        Elf64_Phdr code;
    } header = {{.e_ident = ELFMAG "\2", .e_phoff = sizeof header.elf, .e_phnum = 1},
                {.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = 4096, .p_memsz = 4096}};
    struct rp_module_event module = {{offsetof(struct rp_module_event, path) + 8, RP_EVENT_MODULE},
                                     .bias = 0x1000,
                                     .hash = 1,
                                     .generation = 1,
                                     .path = "/lib"};
    memcpy(module.header, &header, sizeof header);
    rp_buffer_append(seed, &module, module.event.size);
}

void fuzz_make_seeds(void)
{
    struct rp_buffer first = {0}, seed = {0};
    add_life(&first, RP_EVENT_BIRTH, RP_MS);
    add_module(&first);
    add_sample(&first, 5 * RP_MS);
    struct scene scene = {.first_size = (uint16_t)first.size};
    memcpy(scene.page, &(struct rp_stub_page){.queue_count = QUEUES}, sizeof scene.page);
    rp_buffer_append(&seed, &scene, sizeof scene);
    rp_buffer_append(&seed, first.data, first.size);
    add_life(&seed, RP_EVENT_TIMER, 11 * RP_MS);
    add_sample(&seed, 12 * RP_MS);
    add_life(&seed, RP_EVENT_CLOCK, 13 * RP_MS);
    add_life(&seed, RP_EVENT_EXIT, 14 * RP_MS);
    fuzz_one(bytes_of(&seed));
    REQUIRE(sample_count == 2);
    fuzz_seed(bytes_of(&seed));
    rp_buffer_free(&first);
    rp_buffer_free(&seed);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    return fuzz_mutate_words(data, size, max_size, seed);
}
