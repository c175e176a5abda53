#include "sampler/linux/perf_event.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>

#include "base/linux/syscall.h"
#include "base/sys.h"
#include "linux_perf.h"
#include "sampler/linux/perf_abi.h"

/* The rest is for the registers, and leaves a ring that is full of samples room for an exec. */
#define STACK_SIZE (RP_PERF_SAMPLE_SIZE - RP_KIB)

/* As the attributes below ask for it. The stack's bytes follow, and then how many are valid. */
struct sample {
    struct rp_perf_header header;
    uint32_t process, thread;
    uint64_t time_ns, abi;
    uint64_t registers[RP_REG_COUNT];
    uint64_t stack_size;
};

int rp_perf_event_open(struct rp_perf_event *event, int thread, int64_t period_ns)
{
    struct rp_perf_attributes attributes = {
        .type = RP_PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = RP_PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .sample_type = RP_PERF_SAMPLE_TID | RP_PERF_SAMPLE_TIME | RP_PERF_SAMPLE_REGS_USER |
                       RP_PERF_SAMPLE_STACK_USER,
        .sample_regs_user = RP_PERF_REGISTER_MASK,
        .sample_stack_user = STACK_SIZE,
        /* With the last, every other record ends with its time. */
        .flags = RP_PERF_MMAP | RP_PERF_COMM | RP_PERF_COMM_EXEC | RP_PERF_USE_CLOCKID |
                 RP_PERF_WATERMARK | RP_PERF_SAMPLE_ID_ALL,
        .clockid = CLOCK_MONOTONIC,
        .wakeup_watermark = INT32_MAX, /* nobody waits for it */
    };
    for (;; attributes.flags |= RP_PERF_EXCLUDE_KERNEL) {
        bool sees_kernel = !(attributes.flags & RP_PERF_EXCLUDE_KERNEL);
        long fd =
            rp_syscall(SYS_perf_event_open, &attributes, thread, -1, -1, RP_PERF_FLAG_FD_CLOEXEC);
        *event = (struct rp_perf_event){
            .fd = (int)fd, .sees_kernel = sees_kernel, .period_ns = period_ns};
        if (fd >= 0)
            return 0;
        if (fd != -EACCES || !sees_kernel)
            return (int)fd;
    }
}

static void unmap(struct rp_perf_event *event)
{
    rp_sys_unmap(event->page, getauxval(AT_PAGESZ) + event->size);
    event->page = NULL;
    event->size = event->head = 0;
}

void rp_perf_event_close(struct rp_perf_event *event)
{
    unmap(event);
    rp_sys_close(event->fd);
    event->fd = -1;
}

bool rp_perf_event_map(struct rp_perf_event *event, size_t size)
{
    unmap(event);
    /* The kernel keeps this mapping from a forked child. */
    long page = rp_syscall(SYS_mmap, 0, getauxval(AT_PAGESZ) + size, PROT_READ | PROT_WRITE,
                           MAP_SHARED, event->fd, 0);
    if (page < 0)
        return false;
    event->page = (void *)page;
    event->size = size;
    return true;
}

int64_t rp_perf_event_set_period(struct rp_perf_event *event, int64_t period_ns)
{
    int64_t count_ns = 0;
    if (rp_syscall(SYS_read, event->fd, &count_ns, sizeof count_ns) != sizeof count_ns ||
        rp_syscall(SYS_ioctl, event->fd, RP_PERF_EVENT_IOC_PERIOD, &period_ns) != 0)
        return 0;
    int64_t passed_ns = (count_ns - event->count_ns) % event->period_ns;
    event->period_ns = period_ns;
    event->count_ns = count_ns;
    return passed_ns;
}

size_t rp_perf_event_look(struct rp_perf_event *event)
{
    event->head = __atomic_load_n(&event->page->data_head, __ATOMIC_ACQUIRE);
    return event->head - event->page->data_tail;
}

/* In place, unless they go round the ring's end. */
static const void *bytes_at(const struct rp_perf_event *event, uint64_t position, size_t size)
{
    const uint8_t *data = (const uint8_t *)event->page + event->page->data_offset;
    size_t offset = position & (event->size - 1), room = event->size - offset;
    if (size <= room)
        return data + offset;
    memcpy(event->joined, data + offset, room);
    memcpy(event->joined + room, data, size - room);
    return event->joined;
}

static uint64_t word_at(const struct rp_perf_event *event, uint64_t position)
{
    return *(const uint64_t *)bytes_at(event, position, sizeof(uint64_t));
}

static struct rp_perf_header header_at(const struct rp_perf_event *event, uint64_t position)
{
    return *(const struct rp_perf_header *)bytes_at(event, position, sizeof(uint64_t));
}

static int64_t last_word(const struct rp_perf_event *event, uint64_t position)
{
    return (int64_t)word_at(event, position + header_at(event, position).size - sizeof(uint64_t));
}

int64_t rp_perf_event_last_mapping_ns(const struct rp_perf_event *event)
{
    int64_t time_ns = 0;
    for (uint64_t at = event->page->data_tail; at < event->head; at += header_at(event, at).size)
        if (header_at(event, at).type == RP_PERF_RECORD_MMAP)
            time_ns = last_word(event, at);
    return time_ns;
}

static void read_sample(const struct rp_perf_event *event, uint64_t position,
                        struct rp_perf_record *record)
{
    struct sample sample = *(const struct sample *)bytes_at(event, position, sizeof sample);
    bool has_registers = sample.abi == RP_PERF_SAMPLE_REGS_ABI_64;
    record->kind = has_registers ? RP_PERF_SAMPLE : RP_PERF_BLIND_SAMPLE;
    record->time_ns = (int64_t)sample.time_ns;
    record->process_id = (int)sample.process;
    if (!has_registers)
        return;
    for (unsigned i = 0; i < RP_REG_COUNT; i++)
        rp_register_set(&record->registers, rp_perf_register_number(i), sample.registers[i]);
    size_t size = sample.stack_size ? (size_t)last_word(event, position) : 0;
    size = RP_MIN(size, STACK_SIZE);
    record->stack = (struct rp_stack_part){record->registers.value[RP_REG_SP], size,
                                           bytes_at(event, position + sizeof sample, size)};
}

size_t rp_perf_event_read(struct rp_perf_event *event,
                          void (*take)(void *context, const struct rp_perf_record *record),
                          void *context)
{
    uint64_t first = event->page->data_tail;
    for (uint64_t at = first; at < event->head;) {
        struct rp_perf_header header = header_at(event, at);
        struct rp_perf_record record = {.kind = RP_PERF_OTHER, .time_ns = last_word(event, at)};
        if (header.type == RP_PERF_RECORD_SAMPLE) {
            read_sample(event, at, &record);
        } else if (header.type == RP_PERF_RECORD_LOST) {
            record.kind = RP_PERF_LOST;
            record.lost_count = word_at(event, at + 2 * sizeof(uint64_t));
        } else if (header.type == RP_PERF_RECORD_COMM &&
                   header.misc & RP_PERF_RECORD_MISC_COMM_EXEC) {
            record.kind = RP_PERF_EXEC;
        }
        take(context, &record);
        at += header.size;
        __atomic_store_n(&event->page->data_tail, at, __ATOMIC_RELEASE);
    }
    return event->head - first;
}
