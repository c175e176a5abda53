#include "spool/format/window.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/crc32.h"
#include "base/file.h"
#include "spool/format/layout.h"
#include "spool/format/window_format.h"

#define MAX_FILE_SIZE (256 * RP_MIB)
#define MAX_TIME_NS (UINT64_C(1) << 56) /* two years, so that sums cannot overflow */
#define MAX_EPOCH_NS                                                                               \
    ((uint64_t)INT64_MAX / 3) /* likewise for a start, a duration and an offset                    \
                               */

enum step { STEP_RECORD, STEP_END, STEP_DAMAGED };

struct cursor {
    const uint8_t *next, *end;
    uint64_t type;
    union rp_record record;
};

/* How many of each kind of id have been defined so far. */
struct defined {
    uint64_t modules, frames, threads, labels, time_ns;
};

static uint32_t get_fixed(const uint8_t *bytes, int size)
{
    uint32_t value = 0;
    for (int i = 0; i < size; i++)
        value |= (uint32_t)bytes[i] << (8 * i);
    return value;
}

/* A record from an older writer lacks fields, and one from a newer writer has more. */
static bool decode_fields(const uint8_t *next, const uint8_t *end, const char *kinds, char *field)
{
    for (; *kinds; kinds++, field += RP_FIELD_SIZE) {
        if (*kinds == 's') {
            const char *text = next < end ? (const char *)next : "";
            const uint8_t *nul = memchr(next, 0, (size_t)(end - next));
            if (next < end && !nul)
                return false;
            next = nul ? nul + 1 : end;
            memcpy(field, &text, sizeof text);
            continue;
        }
        uint64_t number = 0;
        for (int shift = 0, more = next < end; more; shift += 7) {
            if (next == end || shift > 63)
                return false;
            number |= (uint64_t)(*next & 127) << shift;
            more = *next++ & 128;
        }
        memcpy(field, &number, sizeof number);
    }
    return true;
}

static enum step step(struct cursor *cursor, bool check_sum)
{
    size_t left = (size_t)(cursor->end - cursor->next);
    size_t size = left < 3 ? 0 : 3 + get_fixed(cursor->next + 1, 2);
    if (size == 0 || left < size + 4)
        return STEP_END;
    const uint8_t *start = cursor->next;
    if (check_sum && rp_crc32(start, size) != get_fixed(start + size, 4))
        return STEP_DAMAGED;
    cursor->type = start[0];
    cursor->next += size + 4;
    const char *kinds = rp_record_fields(cursor->type);
    return !kinds || decode_fields(start + 3, start + size, kinds, (char *)&cursor->record)
               ? STEP_RECORD
               : STEP_DAMAGED;
}

static bool is_defined(uint64_t id, uint64_t count)
{
    return id >= 1 && id <= count;
}

static bool check_record(const struct cursor *cursor, struct defined *seen)
{
    const union rp_record *r = &cursor->record;
    switch (cursor->type) {
    case RP_RECORD_module:
        seen->modules++;
        return r->module.start < r->module.limit;
    case RP_RECORD_frame:
        return r->frame.caller <= seen->frames++ && r->frame.module <= seen->modules;
    case RP_RECORD_symbol:
        return r->symbol.module <= seen->modules;
    case RP_RECORD_thread:
        seen->threads++;
        return r->thread.start_ns < MAX_TIME_NS;
    case RP_RECORD_rename:
        return is_defined(r->rename.thread, seen->threads);
    case RP_RECORD_clock:
        return is_defined(r->clock.thread, seen->threads) && r->clock.cpu_ns < MAX_TIME_NS &&
               r->clock.exit_ns < MAX_TIME_NS && r->clock.queued_ns < MAX_TIME_NS;
    case RP_RECORD_running:
        return is_defined(r->running.thread, seen->threads) &&
               is_defined(r->running.stack, seen->frames) && r->running.weight_ns > 0 &&
               r->running.weight_ns < MAX_TIME_NS && r->running.labels <= seen->labels;
    case RP_RECORD_state:
        return is_defined(r->state.thread, seen->threads) && r->state.stack <= seen->frames &&
               r->state.labels <= seen->labels && r->state.interval_ns < MAX_TIME_NS &&
               r->state.woken_ns < MAX_TIME_NS &&
               (r->state.stack > 0 || r->state.state != RP_THREAD_BLOCKED);
    case RP_RECORD_label:
        return r->label.previous <= seen->labels++;
    case RP_RECORD_event:
        return r->event.start_epoch_ns <= MAX_EPOCH_NS && r->event.duration_ns <= MAX_EPOCH_NS;
    case RP_RECORD_offset:
        return r->offset.offset_ns + MAX_EPOCH_NS <= 2 * MAX_EPOCH_NS;
    case RP_RECORD_checkpoint:
        if (r->checkpoint.time_ns < seen->time_ns)
            return false;
        seen->time_ns = r->checkpoint.time_ns;
        return seen->time_ns < MAX_TIME_NS && r->checkpoint.process_cpu_ns <= INT64_MAX &&
               r->checkpoint.profiler_cpu_ns < MAX_TIME_NS &&
               r->checkpoint.observer_cpu_ns < MAX_TIME_NS;
    default:
        return cursor->type != RP_RECORD_begin;
    }
}

/* Takes the totals from the last sound checkpoint, and returns where that ends. */
static const uint8_t *find_last_checkpoint(struct cursor cursor, struct rp_window *window)
{
    const uint8_t *end = cursor.next;
    struct defined seen = {0};
    enum step result;
    while ((result = step(&cursor, true)) == STEP_RECORD && check_record(&cursor, &seen)) {
        if (cursor.type != RP_RECORD_checkpoint)
            continue;
        const struct rp_checkpoint_record *checkpoint = &cursor.record.checkpoint;
        end = cursor.next;
        window->duration_ns = (int64_t)checkpoint->time_ns;
        window->process_cpu_ns = (int64_t)checkpoint->process_cpu_ns;
        window->profiler_cpu_ns = (int64_t)checkpoint->profiler_cpu_ns;
        window->observer_cpu_ns = (int64_t)checkpoint->observer_cpu_ns;
        window->seal = (enum rp_seal)RP_MIN(checkpoint->seal, RP_SEAL_LAST);
    }
    window->damaged = result != STEP_END;
    return end;
}

static int64_t within(const struct rp_window *window, uint64_t time_ns)
{
    return (int64_t)RP_MIN(time_ns, (uint64_t)window->duration_ns);
}

static bool add_thread(struct rp_window *window, const struct rp_thread_record *record)
{
    return rp_array_push(&window->threads, (struct rp_window_thread){
                                               .system_id = record->system_id,
                                               .start_routine = record->start_routine,
                                               .name = record->name,
                                               .start_ns = within(window, record->start_ns),
                                               .end_ns = window->duration_ns,
                                           });
}

static void set_clock(struct rp_window *window, const struct rp_clock_record *record)
{
    struct rp_window_thread *thread = &window->threads.items[record->thread - 1];
    thread->cpu_ns = (int64_t)record->cpu_ns;
    thread->has_queued_time = record->queued_ns != 0;
    thread->queued_ns = (int64_t)record->queued_ns - thread->has_queued_time;
    if (record->exit_ns != 0)
        thread->end_ns = RP_MAX(thread->start_ns, within(window, record->exit_ns));
}

static bool add_view(struct rp_window *window, struct rp_view_record view)
{
    size_t count = window->views.count;
    struct rp_view_record last =
        count ? window->views.items[count - 1] : (struct rp_view_record){0};
    view.time_ns = (uint64_t)within(window, RP_MAX(view.time_ns, last.time_ns));
    view.seen_ns = (uint64_t)within(window, RP_MAX(view.seen_ns, last.seen_ns));
    return rp_array_push(&window->views, view);
}

/* False when memory ran out. */
static bool apply_record(struct rp_window *window, uint64_t type, union rp_record *r)
{
    switch (type) {
    case RP_RECORD_tag:
        if (!r->tag.tag[0])
            window->tags.count = 0;
        return !r->tag.tag[0] || rp_array_push(&window->tags, r->tag.tag);
    case RP_RECORD_note:
        return rp_array_push(&window->notes, r->note.text);
    case RP_RECORD_source:
        if (r->source.tick_ns != 0 && r->source.tick_ns <= UINT32_MAX)
            window->kernel_tick_ns = (int64_t)r->source.tick_ns;
        return rp_array_push(&window->sources, r->source.name);
    case RP_RECORD_session:
        r->session.overridden_flags |= window->session.overridden_flags;
        window->session = r->session;
        return true;
    case RP_RECORD_module:
        return rp_array_push(&window->modules, r->module);
    case RP_RECORD_frame:
        return rp_array_push(&window->frames, r->frame);
    case RP_RECORD_symbol:
        return rp_array_push(&window->symbols, r->symbol);
    case RP_RECORD_perf_map:
        window->perf_map = r->perf_map;
        return true;
    case RP_RECORD_thread:
        return add_thread(window, &r->thread);
    case RP_RECORD_rename:
        window->threads.items[r->rename.thread - 1].name = r->rename.name;
        window->threads.items[r->rename.thread - 1].start_routine = r->rename.start_routine;
        return true;
    case RP_RECORD_clock:
        set_clock(window, &r->clock);
        return true;
    case RP_RECORD_running:
        r->running.time_ns = (uint64_t)within(window, r->running.time_ns);
        return rp_array_push(&window->running, r->running);
    case RP_RECORD_state:
        r->state.time_ns = (uint64_t)within(window, r->state.time_ns);
        return rp_array_push(&window->states, r->state);
    case RP_RECORD_label:
        return rp_array_push(&window->labels, r->label);
    case RP_RECORD_view:
        return add_view(window, r->view);
    case RP_RECORD_event:
        return rp_array_push(&window->events, r->event);
    case RP_RECORD_offset:
        window->server_offset_ns = (int64_t)r->offset.offset_ns;
        return true;
    case RP_RECORD_cpu_flag:
        window->begin.records_cpu_time = r->cpu_flag.records_cpu_time;
        return true;
    case RP_RECORD_stop:
        window->stop_reason = r->stop.reason;
        return true;
    case RP_RECORD_loss:
        if (r->loss.loss < RP_LOSS_COUNT)
            window->losses[r->loss.loss] += r->loss.count;
        return true;
    default:
        return true;
    }
}

static int read_beginning(struct cursor *cursor, const char *name, struct rp_error *error)
{
    size_t size = (size_t)(cursor->end - cursor->next);
    if (memcmp(cursor->next, RP_WINDOW_MAGIC, RP_MIN(size, RP_WINDOW_MAGIC_SIZE)) != 0)
        return rp_fail(error, -EBADMSG, "%s is not a rumprof window", name);
    if (size < RP_WINDOW_HEADER_SIZE)
        return rp_fail(error, -ENODATA, "%s ends inside its header", name);
    uint32_t version = get_fixed(cursor->next + RP_WINDOW_MAGIC_SIZE, 4);
    if (version > RP_WINDOW_VERSION)
        return rp_fail(error, -ENOTSUP,
                       "%s has format version %u, and this rumprof reads up to %d: upgrade it",
                       name, version, RP_WINDOW_VERSION);
    cursor->next += RP_WINDOW_HEADER_SIZE;
    enum step result = step(cursor, true);
    if (result == STEP_END)
        return rp_fail(error, -ENODATA, "%s ends inside its first record", name);
    if (version == 0 || result == STEP_DAMAGED || cursor->type != RP_RECORD_begin ||
        cursor->record.begin.start_epoch_ns > INT64_MAX - MAX_TIME_NS ||
        cursor->record.begin.period_ns >= MAX_TIME_NS)
        return rp_fail(error, -EBADMSG, "the first record of %s is damaged", name);
    return 0;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct rp_symbol_record *a = left, *b = right;
    if (a->module != b->module)
        return a->module < b->module ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->limit > b->limit) - (a->limit < b->limit);
}

int rp_window_parse(struct rp_window *window, const char *name, struct rp_error *error)
{
    if (window->file.size == 0)
        return rp_fail(error, -ENODATA, "%s is empty", name);
    const uint8_t *bytes = (const uint8_t *)window->file.data;
    struct cursor cursor = {.next = bytes, .end = bytes + window->file.size};
    int result = read_beginning(&cursor, name, error);
    if (result != 0)
        return result;
    const char *suffix = strrchr(name, '.');
    window->was_left_open = suffix && strcmp(suffix, RP_WINDOW_OPEN_SUFFIX) == 0;
    window->begin = cursor.record.begin;
    window->session = (struct rp_session_record){.application_id = "", .session_id = ""};
    cursor.end = find_last_checkpoint(cursor, window);
    while (step(&cursor, false) == STEP_RECORD)
        if (!apply_record(window, cursor.type, &cursor.record))
            return rp_fail(error, -ENOMEM, "out of memory while reading %s", name);
    if (window->symbols.count > 0)
        qsort(window->symbols.items, window->symbols.count, sizeof *window->symbols.items,
              compare_symbols);
    return 0;
}

int rp_window_read(const char *path, struct rp_window *window, struct rp_error *error)
{
    *window = (struct rp_window){0};
    int result = rp_file_read(path, MAX_FILE_SIZE, &window->file, error);
    return result != 0 ? result : rp_window_parse(window, path, error);
}

/* The module's last symbol that starts at or before `address`, or NULL. */
static const struct rp_symbol_record *symbol_before(const struct rp_window *window, uint64_t module,
                                                    uint64_t address)
{
    const struct rp_symbol_record *items = window->symbols.items,
                                  key = {module, address, UINT64_MAX, ""};
    size_t count = 0;
    for (size_t step = window->symbols.count; step > 0; step /= 2)
        while (count + step <= window->symbols.count &&
               compare_symbols(&items[count + step - 1], &key) <= 0)
            count += step;
    return count > 0 && items[count - 1].module == module ? &items[count - 1] : NULL;
}

const char *rp_window_find_symbol(const struct rp_window *window, uint64_t module, uint64_t address)
{
    const struct rp_symbol_record *symbol = symbol_before(window, module, address);
    return symbol && address < symbol->limit && symbol->name[0] ? symbol->name : NULL;
}

bool rp_window_has_symbols(const struct rp_window *window, uint64_t module)
{
    return symbol_before(window, module, UINT64_MAX);
}

bool rp_window_is_launch(const struct rp_window *window)
{
    for (size_t i = 0; i < window->tags.count; i++)
        if (strcmp(window->tags.items[i], "operation:launch") == 0)
            return true;
    return false;
}

void rp_window_free(struct rp_window *window)
{
    free(window->tags.items);
    free(window->notes.items);
    free(window->sources.items);
    free(window->modules.items);
    free(window->frames.items);
    free(window->symbols.items);
    free(window->threads.items);
    free(window->running.items);
    free(window->states.items);
    free(window->labels.items);
    free(window->views.items);
    free(window->events.items);
    rp_buffer_free(&window->file);
    *window = (struct rp_window){0};
}
