/* What is written to a spool is what is read from it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "service/remote/remote_state.h"
#include "spool/counters.h"
#include "spool/format/entry.h"
#include "spool/format/window.h"
#include "spool/format/window_writer.h"
#include "tests/unit/properties/dice.h"
#include "tests/unit/spool/temporary_spool.h"
#include "transport/sha256.h"
#include "transport/upload_state.h"

#define MAX_RECORDS 40
#define DURATION_NS (UINT64_C(1) << 40)

static struct rp_window_writer writer;

struct records {
    union rp_record items[MAX_RECORDS];
    size_t count;
};

/* Those of each type that were written. */
static struct records written[RP_RECORD_stop + 1];

static union rp_record draw_fields(enum rp_record_type type)
{
    union rp_record record = {0};
    char *field = (char *)&record;
    for (const char *kind = rp_record_fields(type); *kind; kind++, field += RP_FIELD_SIZE) {
        uint64_t number = dice_number();
        const char *text = *kind == 's' ? dice_string(dice_below(20) ? 30 : 4095) : NULL;
        memcpy(field, text ? (const void *)&text : &number, RP_FIELD_SIZE);
    }
    return record;
}

static uint64_t draw_id(enum rp_record_type type, uint64_t least)
{
    return least + dice_below(written[type].count + 1 - least);
}

/* Brings ids and times within what a reader accepts. */
static void make_valid(enum rp_record_type type, union rp_record *r)
{
    uint64_t time_ns = dice_below(DURATION_NS);
    if (type == RP_RECORD_begin) {
        r->begin.start_epoch_ns >>= 2;
        r->begin.period_ns = time_ns;
    } else if (type == RP_RECORD_module) {
        r->module.start /= 2;
        r->module.limit = r->module.start + 1 + r->module.limit / 4;
    } else if (type == RP_RECORD_frame) {
        r->frame.caller = draw_id(RP_RECORD_frame, 0);
        r->frame.module = draw_id(RP_RECORD_module, 0);
    } else if (type == RP_RECORD_thread) {
        r->thread.start_ns = time_ns;
    } else if (type == RP_RECORD_label) {
        r->label.previous = draw_id(RP_RECORD_label, 0);
    } else if (type == RP_RECORD_running) {
        r->running = (struct rp_running_record){
            draw_id(RP_RECORD_thread, 1), time_ns,
            draw_id(RP_RECORD_frame, 1),  1 + dice_below(DURATION_NS),
            draw_id(RP_RECORD_label, 0),  dice_below(RP_SAMPLE_IN_PLACE_OF_TICK + 1)};
    } else if (type == RP_RECORD_state) {
        r->state = (struct rp_state_record){draw_id(RP_RECORD_thread, 1),
                                            time_ns,
                                            dice_below(RP_THREAD_WOKEN + 1),
                                            draw_id(RP_RECORD_frame, 1),
                                            draw_id(RP_RECORD_label, 0),
                                            dice_below(RP_SECOND),
                                            dice_below(RP_WAIT_COUNT),
                                            dice_below(4),
                                            dice_below(2),
                                            dice_below(RP_SECOND)};
    } else if (type == RP_RECORD_view) {
        r->view.time_ns = r->view.seen_ns = written[type].count << 30 | time_ns >> 10;
    } else if (type == RP_RECORD_event) {
        r->event.start_epoch_ns >>= 3;
        r->event.duration_ns >>= 3;
    }
}

static void write_record(enum rp_record_type type)
{
    union rp_record record = draw_fields(type);
    make_valid(type, &record);
    written[type].items[written[type].count++] = record;
    if (type == RP_RECORD_begin)
        rp_window_writer_start(&writer, writer.fd, &record.begin);
    else
        rp_window_writer_add(&writer, type, &record);
}

static void assert_records(enum rp_record_type type, const void *items, size_t count)
{
    assert_int_equal(count, written[type].count);
    const char *found = items;
    for (size_t i = 0; i < count; i++) {
        const char *wanted = (const char *)&written[type].items[i];
        for (const char *kind = rp_record_fields(type); *kind; kind++) {
            if (*kind == 's')
                assert_string_equal(*(char *const *)found, *(char *const *)wanted);
            else
                assert_memory_equal(found, wanted, RP_FIELD_SIZE);
            found += RP_FIELD_SIZE, wanted += RP_FIELD_SIZE;
        }
    }
}

#define ASSERT_RECORDS(type, array) assert_records(RP_RECORD_##type, (array).items, (array).count)

static void assert_window(const struct rp_window *window)
{
    assert_records(RP_RECORD_begin, &window->begin, 1);
    assert_records(RP_RECORD_session, &window->session, 1);
    ASSERT_RECORDS(note, window->notes);
    ASSERT_RECORDS(module, window->modules);
    ASSERT_RECORDS(frame, window->frames);
    ASSERT_RECORDS(label, window->labels);
    ASSERT_RECORDS(running, window->running);
    ASSERT_RECORDS(state, window->states);
    ASSERT_RECORDS(view, window->views);
    ASSERT_RECORDS(event, window->events);
    struct rp_thread_record threads[MAX_RECORDS];
    for (size_t i = 0; i < window->threads.count; i++) {
        const struct rp_window_thread *thread = &window->threads.items[i];
        threads[i] = (struct rp_thread_record){thread->system_id, (uint64_t)thread->start_ns,
                                               thread->start_routine, thread->name};
    }
    assert_records(RP_RECORD_thread, threads, window->threads.count);
    assert_false(window->damaged);
    assert_int_equal(window->duration_ns, DURATION_NS);
}

static void a_window_keeps_all_before_its_last_checkpoint(void)
{
    static const enum rp_record_type types[] = {
        RP_RECORD_begin,  RP_RECORD_session, RP_RECORD_thread, RP_RECORD_frame,
        RP_RECORD_module, RP_RECORD_note,    RP_RECORD_label,  RP_RECORD_running,
        RP_RECORD_state,  RP_RECORD_view,    RP_RECORD_event};
    memset(written, 0, sizeof written);
    writer.fd = open(spool_path("it"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (size_t i = 0, count = 4 + dice_below(MAX_RECORDS - 4); i < count; i++)
        write_record(types[i < 4 ? i : 2 + dice_below(RP_COUNT(types) - 2)]);
    rp_window_write(&writer, checkpoint, DURATION_NS, 5, 1, RP_SEAL_NONE, 0);
    uint64_t kept = writer.written;
    /* Its writer dies somewhere in these. */
    rp_window_write(&writer, note, dice_string(50));
    rp_window_write(&writer, checkpoint, DURATION_NS + 1, 6, 1, RP_SEAL_LAST, 0);
    assert_int_equal(rp_window_writer_flush(&writer), 0);
    assert_int_equal(ftruncate(writer.fd, (off_t)(kept + dice_below(writer.written - kept))), 0);
    close(writer.fd);

    struct rp_window window;
    assert_int_equal(rp_window_read(spool_path("it"), &window, NULL), 0);
    assert_window(&window);
    rp_window_free(&window);
    unlink(spool_path("it"));
}

static void assert_bytes(struct rp_bytes found, const struct rp_buffer *wanted)
{
    assert_int_equal(found.size, wanted->size);
    assert_memory_equal(found.data, wanted->data, found.size);
}

static void an_entry_is_read_whole_or_not_at_all(void)
{
    struct rp_buffer parts[2] = {{0}}, file = {0};
    for (size_t i = 0; i < RP_COUNT(parts); i++) {
        rp_buffer_append(&parts[i], "x", 1);
        dice_bytes(&parts[i], 600);
    }
    struct rp_entry found,
        entry = {.event = {parts[0].data, parts[0].size}, .pprof = {parts[1].data, parts[1].size}};
    rp_sha256(parts[0].data, parts[0].size, entry.key);
    rp_entry_encode(&entry, rp_sha256, &file);
    struct rp_bytes whole = {file.data, file.size}, cut = {file.data, dice_below(file.size)};
    assert_int_equal(rp_entry_decode(whole, "it", rp_sha256, &found, NULL), 0);
    assert_memory_equal(found.key, entry.key, sizeof entry.key);
    assert_bytes(found.event, &parts[0]);
    assert_bytes(found.pprof, &parts[1]);

    assert_int_equal(rp_entry_decode(cut, "it", rp_sha256, &found, NULL), -EBADMSG);
    ((unsigned char *)file.data)[dice_below(file.size)] ^= 1 + dice_below(255);
    assert_true(rp_entry_decode(whole, "it", rp_sha256, &found, NULL) < 0);
    rp_buffer_free(&parts[0]);
    rp_buffer_free(&parts[1]);
    rp_buffer_free(&file);
}

#define DRAW_TEXT(member) snprintf(member, sizeof(member), "%s", dice_string(sizeof(member) - 1))

static int64_t draw_count(void)
{
    return (int64_t)(dice_number() >> 3);
}

static void the_upload_state_is_kept_and_its_counts_add_up(void)
{
    struct rp_upload_state state, found;
    memset(&state, 0, sizeof state);
    DRAW_TEXT(state.destination), DRAW_TEXT(state.protocol), DRAW_TEXT(state.last_error);
    DRAW_TEXT(state.fix), DRAW_TEXT(state.resume_after);
    int64_t *numbers[] = {
        &state.last_success_epoch_ns, &state.last_error_epoch_ns, &state.failures,
        &state.next_attempt_epoch_ns, &state.fingerprint,         &state.last_status,
        &state.retry_after_ns,        &state.counts.uploaded,     &state.counts.refused,
        &state.counts.too_old,        &state.counts.damaged};
    for (size_t i = 0; i < RP_COUNT(numbers); i++)
        *numbers[i] = draw_count();
    for (int i = 0; i < 2; i++)
        assert_int_equal(rp_upload_state_store(spool_root(), &state, NULL), 0);
    for (size_t i = RP_COUNT(numbers) - 4; i < RP_COUNT(numbers); i++)
        *numbers[i] *= 2;
    assert_int_equal(rp_upload_state_read(spool_root(), &found, NULL), 0);
    assert_memory_equal(&found, &state, sizeof state);
    unlink(spool_path(RP_UPLOAD_STATE_FILE));
}

static void the_state_of_fetching_is_kept(void)
{
    struct rp_remote_state state = {"", draw_count(), draw_count(), draw_count(),
                                    .failures = draw_count()},
                           found;
    DRAW_TEXT(state.url), DRAW_TEXT(state.last_failure.reason);
    DRAW_TEXT(state.last_failure.error.message);
    assert_int_equal(rp_remote_state_store(spool_root(), &state, NULL), 0);
    assert_int_equal(rp_remote_state_read(spool_root(), &found, NULL), 0);
    assert_memory_equal(&found, &state, sizeof state);
    unlink(spool_path(RP_REMOTE_STATE_FILE));
}

static void the_ledger_adds_up(void)
{
    struct rp_counts sums = {0};
    for (uint64_t left = 1 + dice_below(4); left > 0; left--) {
        struct rp_counts counts;
        for (size_t i = 0; i < RP_LEDGER_COUNTERS; i++) {
            sums.spool[i] += counts.spool[i] = (uint64_t)draw_count();
            sums.hosts[i] += counts.hosts[i] = (uint64_t)draw_count();
        }
        assert_int_equal(rp_counters_add(spool_root(), &counts, NULL), 0);
    }
    struct rp_ledger ledger;
    int spool = open(spool_root(), O_RDONLY | O_DIRECTORY);
    assert_int_equal(rp_ledger_peek(&ledger, spool), 0);
    assert_memory_equal(&ledger.page.counts, &sums, sizeof sums);
    close(spool);
    unlink(spool_path(RP_LEDGER_FILE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(a_window_keeps_all_before_its_last_checkpoint, 200),
        property_test(an_entry_is_read_whole_or_not_at_all, 200),
        property_test(the_upload_state_is_kept_and_its_counts_add_up, 50),
        property_test(the_state_of_fetching_is_kept, 50),
        property_test(the_ledger_adds_up, 20),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
