#include <errno.h>
#include <plist/plist.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/random.h"
#include "flags/edit/edit.h"
#include "flags/plist_tree.h"

#define PROLOGUE                                                                                   \
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE plist PUBLIC \"-//Apple//DTD PLIST "    \
    "1.0//EN\" \"PropertyList-1.0.dtd\">\n"
#define DOCUMENT(entries) "<plist version=\"1.0\">\n<dict>" entries "</dict>\n</plist>"
#define CPU_KEY "<key>profiling_record_cpu_time</key>"
#define WINDOW_KEY "<key>profiling_window_seconds</key>"
#define CLEAN PROLOGUE DOCUMENT(CPU_KEY "<true/>" WINDOW_KEY "<real>10</real>")

static struct rp_flag_layer layer;
static struct rp_error error, warning;

static void keep_warning(void *context, enum rp_log_level level, const char *message)
{
    (void)context;
    assert_int_equal(level, RP_LOG_WARNING);
    rp_error_set(&warning, "%s", message);
}

/* From a copy of the exact size, so that a sanitizer sees a read past its end. */
static int parse(const void *bytes, size_t size)
{
    struct rp_buffer copy = {.data = malloc(RP_MAX(size, 1))};
    memcpy(copy.data, bytes, size);
    layer = (struct rp_flag_layer){0};
    error = warning = (struct rp_error){""};
    int result = rp_flag_plist_parse(copy.data, size, "a.plist", &layer,
                                     &(struct rp_logger){.write = keep_warning}, &error);
    rp_buffer_free(&copy);
    return result;
}

static int parse_text(const char *text)
{
    return parse(text, strlen(text));
}

static void assert_clean(int result)
{
    assert_string_equal(error.message, "");
    assert_string_equal(warning.message, "");
    assert_int_equal(result, 0);
    assert_true(layer.values[RP_FLAG_CPU_TIME] == 1 && layer.values[RP_FLAG_WINDOW_SECONDS] == 10);
}

static struct rp_buffer to_binary(const char *xml)
{
    plist_t root = NULL;
    char *bytes = NULL;
    uint32_t size = 0;
    plist_from_xml(xml, (uint32_t)strlen(xml), &root);
    plist_to_bin(root, &bytes, &size);
    plist_free(root);
    assert_non_null(bytes);
    return (struct rp_buffer){.data = bytes, .size = size};
}

static void every_way_of_saving_gives_the_same_flags(void **state)
{
    (void)state;
    static const char *const texts[] = {
        (CLEAN),
        ("\xef\xbb\xbf" CLEAN "\r\n"),
        ("\r\n\r\n  " CLEAN "<!-- <dict> -->"),
        (DOCUMENT(CPU_KEY "<true></true>" WINDOW_KEY "<integer>010</integer>")),
        (DOCUMENT(CPU_KEY "<string>YES</string>" WINDOW_KEY "<real>\n 1e1\n</real>")),
        (DOCUMENT(CPU_KEY "<!-- <false/> --><true />" WINDOW_KEY
                          "<string><![CDATA[10]]></string>")),
        (DOCUMENT("<key>theirs</key><array><dict/><string>&lt;</string></array>" CPU_KEY
                  "<integer>1</integer>" WINDOW_KEY "<real>10</real>")),
    };
    for (size_t i = 0; i < RP_COUNT(texts); i++)
        assert_clean(parse_text(texts[i]));
    struct rp_buffer binary = to_binary(CLEAN);
    assert_clean(parse(binary.data, binary.size));
    rp_buffer_free(&binary);
}

static void utf16_is_read_in_both_orders_with_and_without_a_mark(void **state)
{
    (void)state;
    for (size_t big_endian = 0; big_endian < 2; big_endian++) {
        uint8_t bytes[2 * sizeof CLEAN] = {big_endian ? 0xfe : 0xff, big_endian ? 0xff : 0xfe};
        for (size_t i = 0; i < strlen(CLEAN); i++)
            bytes[2 + 2 * i + big_endian] = CLEAN[i];
        assert_clean(parse(bytes, sizeof bytes));
        assert_clean(parse(bytes + 2, sizeof bytes - 2));
    }
}

static void a_wrong_entry_is_named_and_spares_the_kill_switch(void **state)
{
    (void)state;
#define BESIDE_SWITCH(entry) DOCUMENT(entry CPU_KEY "<false/>")
    static const char *const cases[][2] = {
        {BESIDE_SWITCH(WINDOW_KEY "<real>1,5</real>"), "a.plist: profiling_window_seconds must"},
        {BESIDE_SWITCH(WINDOW_KEY "<integer>-5</integer>"), "not '-5'"},
        {BESIDE_SWITCH(WINDOW_KEY "<true/>"), "not 'true'"},
        {BESIDE_SWITCH(WINDOW_KEY "<array/>"), "not an array"},
        {BESIDE_SWITCH("<key>profiling_window_secs</key><true/>"), "mean profiling_window_seconds"},
        {BESIDE_SWITCH("<key>profiling_colour</key><true/>"), "not a flag of this version"},
    };
    for (size_t i = 0; i < RP_COUNT(cases); i++) {
        assert_int_equal(parse_text(cases[i][0]), 0);
        assert_non_null(strstr(warning.message, cases[i][1]));
        assert_true(layer.is_set[RP_FLAG_CPU_TIME] && !layer.is_set[RP_FLAG_WINDOW_SECONDS]);
    }
}

static void a_wrong_entry_keeps_its_last_good_value_and_a_missing_one_does_not(void **state)
{
    (void)state;
    static const char *const texts[] = {
        DOCUMENT(WINDOW_KEY "<real>601</real>"),
        DOCUMENT("<key>profiling_window_secs</key><real>20</real>"),
    };
    assert_clean(parse_text(CLEAN));
    struct rp_flag_layer before = layer;
    for (size_t i = 0; i < RP_COUNT(texts); i++) {
        assert_int_equal(parse_text(texts[i]), 0);
        rp_flag_keep_last_good(&layer, &before);
        assert_true(layer.is_set[RP_FLAG_WINDOW_SECONDS] && !layer.is_set[RP_FLAG_CPU_TIME]);
        assert_true(layer.values[RP_FLAG_WINDOW_SECONDS] == 10);
    }
}

/* From a copy of the exact size, as above. */
static void assert_edit_fails_or_holds(const uint8_t *bytes, size_t size, bool is_readable)
{
    struct rp_flag_changes changes = {.is_removed[RP_FLAG_CPU_TIME] = true};
    rp_flag_set(&changes.set, RP_FLAG_WINDOW_SECONDS, 0.1, NULL);
    rp_flag_set(&changes.set, RP_FLAG_ENABLED, false, NULL);
    struct rp_buffer copy = {.data = malloc(size)}, edited = {0};
    memcpy(copy.data, bytes, size);
    if (rp_flag_plist_edit(copy.data, size, "a.plist", &changes, &edited, NULL) == 0) {
        assert_true(is_readable);
        assert_int_equal(parse(edited.data, edited.size), 0);
        assert_true(layer.values[RP_FLAG_WINDOW_SECONDS] == 0.1 && layer.is_set[RP_FLAG_ENABLED]);
        assert_false(layer.is_set[RP_FLAG_CPU_TIME]);
    }
    rp_buffer_free(&copy);
    rp_buffer_free(&edited);
}

static void a_string_of_many_entities_is_read_whole(void **state)
{
    (void)state;
    enum { PAIRS = 1000 };
    struct rp_buffer xml = {0}, expected = {0};
    rp_buffer_printf(&xml, "<dict><key>a</key><string>");
    for (int i = 0; i < PAIRS; i++) {
        rp_buffer_printf(&xml, "&lt; <![CDATA[&]]>");
        rp_buffer_printf(&expected, "< &");
    }
    rp_buffer_printf(&xml, "</string></dict>");
    struct rp_plist plist = {0};
    assert_int_equal(rp_plist_parse(&plist, xml.data, xml.size, "a.plist", NULL), 0);
    assert_string_equal(rp_plist_find(plist.root, "a")->text, expected.data);
    rp_plist_free(&plist);
    rp_buffer_free(&xml);
    rp_buffer_free(&expected);
}

static void a_file_cut_anywhere_is_refused(void **state)
{
    (void)state;
    struct rp_buffer binary = to_binary(CLEAN);
    for (size_t size = 0; size < strlen(CLEAN); size++) {
        assert_int_equal(parse(CLEAN, size), -EBADMSG);
        assert_int_equal(parse(binary.data, size % binary.size), -EBADMSG);
        assert_false(layer.is_set[RP_FLAG_CPU_TIME]);
        assert_memory_equal(error.message, "a.plist ", 8);
    }
    rp_buffer_free(&binary);
}

static void other_kinds_of_file_are_refused(void **state)
{
    (void)state;
    assert_int_equal(parse_text("{\"profiling_record_cpu_time\": true}"), -EBADMSG);
    assert_int_equal(parse_text("<plist><array/></plist>"), -EBADMSG);
    assert_int_equal(parse_text(CLEAN CLEAN), -EBADMSG);
    assert_int_equal(parse_text(DOCUMENT(CPU_KEY "\n<true>")), -EBADMSG);
    assert_string_equal(error.message,
                        "a.plist is damaged: a closing tag does not match at line 3");
    assert_int_equal(rp_flag_plist_read("/", &layer, NULL, &error), -EINVAL);
}

static void nesting_is_limited_in_both_formats(void **state)
{
    (void)state;
    for (int depth = RP_PLIST_MAX_DEPTH; depth <= RP_PLIST_MAX_DEPTH + 1; depth++) {
        struct rp_buffer xml = {0};
        for (int i = 0; i < 2 * depth + 1; i++)
            rp_buffer_printf(&xml, "%s",
                             i < depth    ? "<dict><key>k</key>"
                             : i == depth ? "<true/>"
                                          : "</dict>");
        struct rp_buffer binary = to_binary(xml.data);
        int expected = depth > RP_PLIST_MAX_DEPTH ? -EFBIG : 0;
        assert_int_equal(parse(xml.data, xml.size), expected);
        assert_int_equal(parse(binary.data, binary.size), expected);
        rp_buffer_free(&xml);
        rp_buffer_free(&binary);
    }
}

/* Twelve arrays, each of ten references to the next: 10^12 objects from 200 bytes. */
static void a_small_file_that_expands_is_refused(void **state)
{
    (void)state;
    enum { LEVELS = 12, WIDTH = 10, TABLE = 8 + LEVELS * (1 + WIDTH) + 1 };
    uint8_t bytes[TABLE + LEVELS + 1 + 32] = "bplist00", *trailer = bytes + sizeof bytes - 32;
    for (int level = 0; level <= LEVELS; level++) {
        int offset = 8 + level * (1 + WIDTH);
        bytes[TABLE + level] = (uint8_t)offset;
        bytes[offset] = level < LEVELS ? 0xa0 | WIDTH : 0x09;
        memset(bytes + offset + 1, level + 1, level < LEVELS ? WIDTH : 0);
    }
    trailer[6] = trailer[7] = 1;
    trailer[15] = LEVELS + 1;
    trailer[31] = TABLE;
    assert_int_equal(parse(bytes, sizeof bytes), -EFBIG);
    assert_non_null(strstr(error.message, "expands"));
}

static void random_damage_is_refused_or_gives_valid_flags(void **state)
{
    (void)state;
    struct rp_buffer originals[2] = {to_binary(CLEAN)};
    rp_buffer_printf(&originals[1], CLEAN);
    uint64_t random = 1;
    for (int round = 0; round < 40000; round++) {
        const struct rp_buffer *original = &originals[round % 2];
        uint8_t bytes[sizeof CLEAN];
        memcpy(bytes, original->data, original->size);
        for (int i = 0; i <= round % 3; i++)
            bytes[rp_random_next(&random) % original->size] = (uint8_t)rp_random_next(&random);
        int result = parse(bytes, original->size);
        assert_int_equal(result != 0, error.message[0] != '\0');
        if (layer.is_set[RP_FLAG_WINDOW_SECONDS])
            assert_in_range(layer.values[RP_FLAG_WINDOW_SECONDS] * 10, 1, 6000);
        assert_edit_fails_or_holds(bytes, original->size, result == 0);
    }
    rp_buffer_free(&originals[0]);
    rp_buffer_free(&originals[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_gives_the_same_flags),
        cmocka_unit_test(utf16_is_read_in_both_orders_with_and_without_a_mark),
        cmocka_unit_test(a_wrong_entry_is_named_and_spares_the_kill_switch),
        cmocka_unit_test(a_wrong_entry_keeps_its_last_good_value_and_a_missing_one_does_not),
        cmocka_unit_test(a_string_of_many_entities_is_read_whole),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(other_kinds_of_file_are_refused),
        cmocka_unit_test(nesting_is_limited_in_both_formats),
        cmocka_unit_test(a_small_file_that_expands_is_refused),
        cmocka_unit_test(random_damage_is_refused_or_gives_valid_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
