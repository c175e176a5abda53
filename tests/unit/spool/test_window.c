#include "spool/format/window.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "spool/format/window_writer.h"

static struct rp_window_writer writer; /* never flushed, so its buffer is the file */
static struct rp_window window;
static size_t begin_end, first_checkpoint_end;

static int write_example(void **state)
{
    (void)state;
    rp_window_writer_start(&writer, -1,
                           &(struct rp_begin_record){1000, 10, 600, 1, 42, 3, "id", "app", "", NULL,
                                                     "", .records_states = true});
    begin_end = writer.waiting;
    rp_window_write(&writer, tag, "env:test");
    rp_window_write(&writer, module, 0x1000, 0x2000, 0, 0, "/app", "ab", 0, 0, .held_path = "");
    rp_window_write(&writer, frame, 0, 1, UINT64_MAX, 0, 0);
    rp_window_write(&writer, thread, 7, 5, 0, "old");
    rp_window_write(&writer, running, 1, 20, 1, 10, 0, 0);
    rp_window_write(&writer, clock, 1, 30, 0, .queued_ns = 0);
    rp_window_write(&writer, checkpoint, 100, 40, 2, RP_SEAL_NONE, 0);
    first_checkpoint_end = writer.waiting;
    rp_window_write(&writer, rename, 1, "new", 0);
    rp_window_write(&writer, clock, 1, 60, 150, .queued_ns = 0);
    rp_window_write(&writer, loss, RP_LOSS_QUEUE_FULL, 4);
    rp_window_write(&writer, checkpoint, 200, 80, 4, RP_SEAL_LAST, 0);
    return 0;
}

static int free_window(void **state)
{
    (void)state;
    rp_window_free(&window);
    return 0;
}

static int parse(size_t size)
{
    rp_window_free(&window);
    rp_buffer_append(&window.file, writer.buffer, size);
    return rp_window_parse(&window, "it", NULL);
}

/* Framed by hand, with zlib's checksum, as docs/reference/formats.md says. */
static void append_raw(uint8_t type, const char *fields, uint8_t size)
{
    uint8_t *record = writer.buffer + writer.waiting;
    memcpy(record, (uint8_t[]){type, size, 0}, 3);
    memcpy(record + 3, fields, size);
    uint32_t sum = (uint32_t)crc32(0, record, 3u + size);
    memcpy(record + 3 + size, &sum, 4);
    writer.waiting += 7u + size;
}

static void what_is_written_is_read(void **state)
{
    (void)state;
    assert_int_equal(parse(writer.waiting), 0);
    assert_memory_equal(writer.buffer, "RPWINDOW\1\0\0\0\1", 13);
    assert_int_equal(window.begin.process_id, 42);
    assert_string_equal(window.begin.gap_reason, "");
    assert_int_equal(window.duration_ns, 200);
    assert_int_equal(window.seal, RP_SEAL_LAST);
    assert_string_equal(window.tags.items[0], "env:test");
    assert_true(window.frames.items[0].address == UINT64_MAX);
    assert_string_equal(window.threads.items[0].name, "new");
    assert_int_equal(window.threads.items[0].end_ns, 150);
    assert_int_equal(window.threads.items[0].cpu_ns, 60);
    assert_int_equal(window.losses[RP_LOSS_QUEUE_FULL], 4);
}

static void a_cut_file_is_read_to_its_last_checkpoint(void **state)
{
    (void)state;
    for (size_t size = 0; size < writer.waiting; size++) {
        assert_int_equal(parse(size), size < begin_end ? -ENODATA : 0);
        assert_int_equal(window.duration_ns, size < first_checkpoint_end ? 0 : 100);
        assert_int_equal(window.seal, RP_SEAL_NONE);
        assert_false(window.damaged);
        if (size >= first_checkpoint_end)
            assert_int_equal(window.threads.items[0].cpu_ns, 30);
    }
}

static void nothing_after_a_flipped_bit_is_believed(void **state)
{
    (void)state;
    for (size_t bit = 0; bit < 8 * writer.waiting; bit++) {
        writer.buffer[bit / 8] ^= 1 << bit % 8;
        assert_int_equal(parse(writer.waiting) != 0, bit / 8 < begin_end);
        assert_int_equal(window.duration_ns, bit / 8 < first_checkpoint_end ? 0 : 100);
        writer.buffer[bit / 8] ^= 1 << bit % 8;
    }
}

static void an_id_that_was_never_defined_is_damage(void **state)
{
    (void)state;
    writer.waiting = first_checkpoint_end;
    rp_window_write(&writer, running, 1, 120, 2, 10, 0, 0);
    rp_window_write(&writer, checkpoint, 200, 80, 4, RP_SEAL_LAST, 0);
    assert_int_equal(parse(writer.waiting), 0);
    assert_true(window.damaged);
    assert_int_equal(window.running.count, 1);
}

static void records_and_fields_can_be_added_without_a_new_version(void **state)
{
    (void)state;
    append_raw(200, "anything", 8);
    append_raw(RP_RECORD_tag, "a:b\0\5more", 9);
    append_raw(RP_RECORD_checkpoint, "\xac\x02", 2);
    assert_int_equal(parse(writer.waiting), 0);
    assert_string_equal(window.tags.items[1], "a:b");
    assert_int_equal(window.duration_ns, 300);

    writer.buffer[RP_WINDOW_MAGIC_SIZE] = RP_WINDOW_VERSION + 1;
    assert_int_equal(parse(writer.waiting), -ENOTSUP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(what_is_written_is_read, write_example),
        cmocka_unit_test_setup(a_cut_file_is_read_to_its_last_checkpoint, write_example),
        cmocka_unit_test_setup(nothing_after_a_flipped_bit_is_believed, write_example),
        cmocka_unit_test_setup(an_id_that_was_never_defined_is_damage, write_example),
        cmocka_unit_test_setup(records_and_fields_can_be_added_without_a_new_version,
                               write_example),
    };
    return cmocka_run_group_tests(tests, NULL, free_window);
}
