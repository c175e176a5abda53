/*
 * These are the events that the host's threads put in the queue, and that the observer reads on its
 * own thread. Times are monotonic, and a thread's id is that of the host's pid namespace.
 */
#ifndef RP_SAMPLER_LINUX_EVENTS_H
#define RP_SAMPLER_LINUX_EVENTS_H

#include "arch.h"
#include "sampler/linux/elf_image.h"
#include "sampler/linux/queue.h"

enum rp_event_kind {
    RP_EVENT_SAMPLE,
    RP_EVENT_BIRTH,
    RP_EVENT_EXIT,
    /* Only the stub sends the rest. */
    RP_EVENT_CLOCK, /* a life event for each live thread, as the process ends */
    RP_EVENT_TIMER, /* a life event: the thread has a new timer, or has lost its own */
    RP_EVENT_MODULE,
};

struct rp_sample_event {
    struct rp_event event;
    int timer, overruns;
    int task;          /* from the stub only */
    int64_t period_ns; /* likewise: the timer's */
    int64_t time_ns;
    struct rp_registers registers;
    struct {
        uint64_t address, size;
    } parts[2]; /* their bytes follow, one after the other, and then the labels */
    uint64_t labels_size, loader_generation;
    uint64_t alternate_stack_size; /* 0 when the thread has none */
    uint8_t is_cut, was_refused;
    _Alignas(8) uint8_t bytes[];
};

struct rp_life_event {
    struct rp_event event;
    int task, timer; /* the timer is negative when there is none */
    int64_t time_ns, cpu_ns, period_ns;
    uint64_t start_routine, bounds;
    uint8_t is_older;     /* than the sampler, so its CPU time so far does not count */
    uint8_t is_spare;     /* the timer sends RP_SPARE_SIGNAL */
    uint8_t defers_timer; /* it has none yet, although its mask would allow one */
    char name[16];
};

#define RP_MODULE_HEADER_SIZE RP_ELF_HEAD_SIZE
#define RP_MODULE_PATH_SIZE 1024

/*
 * The observer may be too late for a process, or forbidden to read it, so the stub lists the loaded
 * files: at its start, and before a sample whenever the loader's generation has moved. An event for
 * a file that was in the last list too ends before `header`.
 */
struct rp_module_event {
    struct rp_event event;
    uint64_t bias;
    uint64_t hash;       /* of header and path; with the bias, it names the file in later lists */
    uint64_t generation; /* the loader's, as in a sample. It is never 0 */
    uint8_t is_permanent, is_loader, is_vdso; /* a permanent one is listed only once */
    /* The file's first bytes, as they are mapped. The observer uses only a file that has them. */
    _Alignas(8) uint8_t header[RP_MODULE_HEADER_SIZE];
    char path[RP_MODULE_PATH_SIZE]; /* the event may end after its NUL */
};

#endif
