#include "sampler/recorder.h"

#include <string.h>

#include "base/format.h"
#include "base/random.h"

/* Past this many frames the table starts afresh, which costs only some repeats in the file. */
#define TABLE_LIMIT 16000
#define MAX_EARLIER_ADDRESSES 65536

static uint64_t window_time(const struct rp_recorder *recorder, int64_t time_ns)
{
    return rp_window_output_time(&recorder->output, time_ns);
}

static uint64_t frame_id(const struct rp_recorder *recorder, uint32_t node)
{
    return node ? recorder->frames_before_table + node : 0;
}

static uint64_t module_id(struct rp_recorder *recorder, struct rp_module *module)
{
    if (!module)
        return 0;
    if (module->window != recorder->window) {
        module->window = recorder->window;
        module->id = ++recorder->module_count;
        rp_window_writer_add(&recorder->output.writer, RP_RECORD_module, &module->record);
    }
    return module->id;
}

static uint32_t add_node(struct rp_recorder *recorder, struct rp_stack_node node)
{
    uint32_t known = recorder->table.count;
    uint32_t number = rp_stack_table_intern(&recorder->table, &node);
    if (number > known) {
        uint64_t module = module_id(recorder, node.module);
        recorder->has_generated_code |= !module && !node.marker;
        rp_window_write(&recorder->output.writer, frame, frame_id(recorder, node.caller), module,
                        node.address, node.function_offset, node.marker);
    }
    return number;
}

/* Returns the leaf's node, or 0 when memory ran out. */
static uint32_t add_trace(struct rp_recorder *recorder, const struct rp_trace *trace)
{
    uint32_t node = 0;
    if (trace->root != RP_MARKER_NONE &&
        !(node = add_node(recorder, (struct rp_stack_node){.marker = trace->root})))
        return 0;
    for (size_t i = trace->count; i-- > 0;) {
        const struct rp_frame *frame = &trace->frames[i];
        bool is_lost = frame->address == RP_LOST_FRAMES_ADDRESS;
        node = add_node(recorder, (struct rp_stack_node){
                                      .address = is_lost ? 0 : frame->address,
                                      .marker = is_lost ? RP_MARKER_LOST_FRAMES : RP_MARKER_NONE,
                                      .module = frame->module,
                                      .caller = node,
                                      .function_offset = frame->function_offset,
                                      .module_serial = frame->module ? frame->module->serial : 0,
                                  });
        if (node == 0)
            break;
    }
    return node;
}

/* Keeps only the stacks at which threads are blocked. */
static void renew_table(struct rp_recorder *recorder)
{
    struct rp_stack_table old = recorder->table;
    recorder->table = (struct rp_stack_table){0};
    uint32_t last_old = 0, last_new = 0;
    for (struct rp_thread *thread = recorder->threads; thread; thread = thread->next) {
        if (thread->stack == 0)
            continue;
        if (thread->stack != last_old) {
            rp_stack_table_trace(&old, thread->stack, &recorder->scratch);
            last_old = thread->stack;
            last_new = add_trace(recorder, &recorder->scratch);
        }
        thread->stack = last_new;
        if (thread->stack == 0)
            thread->state = RP_THREAD_UNOBSERVED;
    }
    rp_stack_table_free(&old);
    recorder->table_limit = RP_MAX(TABLE_LIMIT, 2 * recorder->table.count);
}

/* Any of them may need its name saved when the window ends. */
static void remember_addresses(struct rp_recorder *recorder)
{
    for (uint32_t i = 0;
         i < recorder->table.count && recorder->earlier.count < MAX_EARLIER_ADDRESSES; i++) {
        struct rp_stack_node node = recorder->table.nodes[i];
        node.caller = 0;
        rp_stack_table_intern(&recorder->earlier, &node);
    }
}

static uint32_t record_trace(struct rp_recorder *recorder, const struct rp_trace *trace)
{
    if (recorder->table.count >= recorder->table_limit) {
        recorder->frames_before_table += recorder->table.count;
        remember_addresses(recorder);
        renew_table(recorder);
    }
    uint32_t node = add_trace(recorder, trace);
    if (node == 0)
        rp_recorder_lose(recorder, RP_LOSS_NO_MEMORY, 1);
    else if (trace->root == RP_MARKER_TRUNCATED)
        rp_recorder_lose(recorder, RP_LOSS_STACK_TRUNCATED, 1);
    else if (trace->root == RP_MARKER_BLOCKED_UNREADABLE)
        rp_recorder_lose(recorder, RP_LOSS_STACK_UNREADABLE, 1);
    else if (trace->root != RP_MARKER_NONE && trace->root != RP_MARKER_RUNNING_NOT_SAMPLED)
        rp_recorder_lose(recorder, RP_LOSS_STACK_INCOMPLETE, 1);
    return node;
}

static uint32_t record_labels(struct rp_recorder *recorder, const char *snapshot, size_t size)
{
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++)
        hash = rp_mix64(hash + (unsigned char)snapshot[i]);
    struct rp_label_set *set = &recorder->label_sets[hash % RP_CACHED_LABEL_SETS];
    if (size == 0 || (set->hash == hash && set->id != 0))
        return size == 0 ? 0 : set->id;
    *set = (struct rp_label_set){hash, 0};
    for (const char *key = snapshot, *value; key < snapshot + size; key = strchr(value, 0) + 1) {
        value = strchr(key, 0) + 1;
        rp_window_write(&recorder->output.writer, label, set->id, key, value);
        set->id = ++recorder->label_count;
    }
    return set->id;
}

static void write_thread(struct rp_recorder *recorder, struct rp_thread *thread)
{
    thread->id = (uint32_t)++recorder->thread_count;
    rp_window_write(&recorder->output.writer, thread, thread->system_id,
                    window_time(recorder, thread->start_ns), thread->start_routine, thread->name);
}

static void write_state(struct rp_recorder *recorder, const struct rp_thread *thread,
                        int64_t time_ns, int64_t woken_ns)
{
    rp_window_write(&recorder->output.writer, state, thread->id, window_time(recorder, time_ns),
                    thread->state, frame_id(recorder, thread->stack), thread->labels,
                    (uint64_t)thread->look_interval_ns, thread->wait, thread->holder,
                    thread->was_preempted, (uint64_t)woken_ns);
}

static void write_clock(struct rp_recorder *recorder, struct rp_thread *thread, int64_t cpu_ns,
                        uint64_t exit_ns)
{
    thread->cpu_written_ns = cpu_ns;
    thread->queued_written_ns = thread->queued_ns - thread->queued_base_ns;
    rp_window_write(&recorder->output.writer, clock, thread->id, (uint64_t)cpu_ns, exit_ns,
                    thread->has_queued_time ? 1 + (uint64_t)thread->queued_written_ns : 0);
}

void rp_recorder_begin_window(struct rp_recorder *recorder)
{
    recorder->window++;
    recorder->thread_count = recorder->module_count = recorder->frames_before_table = 0;
    if (recorder->label_count > 0)
        memset(recorder->label_sets, 0, sizeof recorder->label_sets);
    recorder->label_count = recorder->sources = 0;
    recorder->has_generated_code = false;
    rp_stack_table_free(&recorder->earlier);
    module_id(recorder, recorder->executable);
    renew_table(recorder);
    for (struct rp_thread *thread = recorder->threads; thread; thread = thread->next) {
        thread->cpu_base_ns += thread->cpu_written_ns;
        thread->queued_base_ns += thread->queued_written_ns;
        thread->cpu_written_ns = thread->queued_written_ns = 0;
        write_thread(recorder, thread);
        char *labels = recorder->scratch.labels;
        if (thread->labels != 0)
            thread->labels =
                record_labels(recorder, labels, rp_labels_snapshot_of(thread->system_id, labels));
        if (thread->state != RP_THREAD_GONE && thread->state != RP_THREAD_UNOBSERVED)
            write_state(recorder, thread, 0, 0);
    }
}

void rp_recorder_clear(struct rp_recorder *recorder)
{
    recorder->threads = NULL;
    recorder->executable = NULL;
    recorder->has_generated_code = false;
    rp_stack_table_free(&recorder->table);
    rp_stack_table_free(&recorder->earlier);
}

void rp_recorder_add(struct rp_recorder *recorder, struct rp_thread *thread)
{
    thread->cpu_base_ns = thread->cpu_ns;
    thread->queued_base_ns = thread->queued_ns;
    thread->cpu_written_ns = thread->queued_written_ns = 0;
    thread->stack = thread->labels = 0;
    thread->state = RP_THREAD_GONE;
    thread->previous = NULL;
    thread->next = recorder->threads;
    if (thread->next)
        thread->next->previous = thread;
    recorder->threads = thread;
    write_thread(recorder, thread);
}

/*
 * Clocks are not all read at the instant that ends a window. What a thread seems to have used
 * beyond its life in this one belongs to the next.
 */
static int64_t cpu_in_window(const struct rp_recorder *recorder, const struct rp_thread *thread,
                             int64_t time_ns)
{
    int64_t life_ns = time_ns - RP_MAX(thread->start_ns, recorder->output.start_ns);
    return RP_MAX(0, RP_MIN(thread->cpu_ns - thread->cpu_base_ns, life_ns));
}

void rp_recorder_remove(struct rp_recorder *recorder, struct rp_thread *thread, int64_t exit_ns,
                        int64_t noticed_ns)
{
    if (thread->state != RP_THREAD_GONE)
        rp_recorder_state(recorder, thread, noticed_ns, RP_THREAD_GONE, NULL);
    write_clock(recorder, thread, cpu_in_window(recorder, thread, exit_ns),
                RP_MAX(1, window_time(recorder, exit_ns)));
    *(thread->previous ? &thread->previous->next : &recorder->threads) = thread->next;
    if (thread->next)
        thread->next->previous = thread->previous;
}

void rp_recorder_rename(struct rp_recorder *recorder, struct rp_thread *thread, const char *name)
{
    if (strncmp(thread->name, name, sizeof thread->name - 1) == 0)
        return;
    thread->name[0] = '\0';
    rp_format_text(thread->name, sizeof thread->name, name);
    rp_recorder_set_start_routine(recorder, thread, thread->start_routine);
}

void rp_recorder_set_start_routine(struct rp_recorder *recorder, struct rp_thread *thread,
                                   uint64_t start_routine)
{
    thread->start_routine = start_routine;
    rp_window_write(&recorder->output.writer, rename, thread->id, thread->name, start_routine);
}

void rp_recorder_clock(struct rp_recorder *recorder, struct rp_thread *thread, int64_t time_ns)
{
    int64_t cpu_ns = cpu_in_window(recorder, thread, time_ns);
    if (cpu_ns != thread->cpu_written_ns ||
        thread->queued_ns != thread->queued_base_ns + thread->queued_written_ns)
        write_clock(recorder, thread, cpu_ns, 0);
}

void rp_recorder_sample(struct rp_recorder *recorder, const struct rp_thread *thread,
                        int64_t time_ns, const struct rp_trace *trace, int64_t weight_ns,
                        enum rp_sample_origin origin)
{
    if (recorder->cutoff_ns != 0 && time_ns > recorder->cutoff_ns)
        return;
    uint32_t node = record_trace(recorder, trace);
    uint32_t labels = record_labels(recorder, trace->labels, trace->labels_size);
    if (node != 0)
        rp_window_write(&recorder->output.writer, running, thread->id,
                        window_time(recorder, time_ns), frame_id(recorder, node),
                        (uint64_t)weight_ns, labels, origin);
}

void rp_recorder_source(struct rp_recorder *recorder, enum rp_stack_source source)
{
    if (recorder->sources >> source & 1)
        return;
    recorder->sources |= 1u << source;
    rp_window_write(&recorder->output.writer, source,
                    source == RP_STACKS_FROM_PERF ? "perf" : "timer",
                    source == RP_STACKS_FROM_PERF ? 0 : (uint64_t)recorder->kernel_tick_ns);
}

void rp_recorder_state(struct rp_recorder *recorder, struct rp_thread *thread, int64_t time_ns,
                       enum rp_thread_state state, const struct rp_trace *trace)
{
    uint32_t node = trace ? record_trace(recorder, trace) : 0;
    if (trace && node == 0)
        state = RP_THREAD_UNOBSERVED;
    uint32_t labels = node ? record_labels(recorder, trace->labels, trace->labels_size) : 0;
    enum rp_wait wait = node ? trace->wait : RP_WAIT_UNKNOWN;
    uint32_t holder = node ? trace->holder : 0;
    bool is_preempted = state == RP_THREAD_RUNNING && thread->is_preempted;
    int64_t woken_ns =
        2 * thread->woken_ns >= recorder->output.plan->period_ns ? thread->woken_ns : 0;
    if (state == thread->state && node == thread->stack && labels == thread->labels &&
        wait == thread->wait && holder == thread->holder && is_preempted == thread->was_preempted &&
        woken_ns == 0)
        return;
    thread->labels = labels;
    thread->state = state;
    thread->stack = node;
    thread->wait = wait;
    thread->holder = holder;
    thread->was_preempted = is_preempted;
    thread->woken_ns -= woken_ns;
    write_state(recorder, thread, time_ns, woken_ns);
}

void rp_recorder_holder(struct rp_recorder *recorder, struct rp_thread *thread, int64_t time_ns,
                        uint32_t holder)
{
    if (thread->state != RP_THREAD_BLOCKED || holder == thread->holder)
        return;
    thread->holder = holder;
    write_state(recorder, thread, time_ns, 0);
}
