/* Our reader against libplist's writers. */
#include "flags/plist.h"

#include <errno.h>
#include <plist/plist.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/random.h"

static const char *const texts[] = {"",       "a < b && c > d",
                                    "\"'",    " grüß ",
                                    "日本語", "😀",
                                    "&amp;",  "longer than fifteen characters"};

static plist_t make_value(uint64_t *random, unsigned depth)
{
    uint64_t number = rp_random_next(random), kind = depth == 0 ? 7 : number % (depth < 4 ? 8 : 6);
    number = rp_random_next(random) >> (1 + number / 8 % 63);
    if (kind < 6)
        return kind == 0   ? plist_new_bool(number % 2)
               : kind == 1 ? plist_new_uint(number)
               : kind == 2 ? plist_new_real((double)(number % 4096) / 8)
               : kind == 3 ? plist_new_data("data", 4)
                           : plist_new_string(texts[number % RP_COUNT(texts)]);
    plist_t container = kind == 6 ? plist_new_array() : plist_new_dict();
    for (uint64_t i = 0; i < number % 20; i++) {
        char key[64];
        snprintf(key, sizeof key, "%s%u", texts[i % RP_COUNT(texts)], (unsigned)i);
        if (kind == 6)
            plist_array_append_item(container, make_value(random, depth + 1));
        else
            plist_dict_set_item(container, key, make_value(random, depth + 1));
    }
    return container;
}

static void assert_same(const struct rp_plist_node *ours, plist_t theirs);

static void assert_same_children(const struct rp_plist_node *ours, plist_t theirs, bool is_dict)
{
    uint32_t count = 0;
    assert_int_equal(ours->type, is_dict ? RP_PLIST_DICT : RP_PLIST_ARRAY);
    for (const struct rp_plist_node *child = ours->first; child; child = child->next, count++)
        assert_same(child, is_dict ? plist_dict_get_item(theirs, child->key)
                                   : plist_array_get_item(theirs, count));
    assert_int_equal(count, is_dict ? plist_dict_get_size(theirs) : plist_array_get_size(theirs));
}

static void assert_same(const struct rp_plist_node *ours, plist_t theirs)
{
    bool is_text = ours->type == RP_PLIST_TEXT;
    uint8_t boolean = 0;
    uint64_t integer = 0;
    double real = 0;
    plist_type type = plist_get_node_type(theirs);
    if (type == PLIST_BOOLEAN) {
        plist_get_bool_val(theirs, &boolean);
        assert_true(ours->type == RP_PLIST_BOOLEAN && ours->integer == boolean);
    } else if (type == PLIST_UINT) {
        plist_get_uint_val(theirs, &integer);
        assert_int_equal(is_text ? strtoll(ours->text, NULL, 10) : ours->integer, integer);
    } else if (type == PLIST_REAL) {
        plist_get_real_val(theirs, &real);
        assert_true((is_text ? strtod(ours->text, NULL) : ours->real) == real);
    } else if (type == PLIST_STRING) {
        assert_true(is_text);
        assert_string_equal(ours->text, plist_get_string_ptr(theirs, NULL));
    } else if (type == PLIST_DATA) {
        assert_int_equal(ours->type, RP_PLIST_OTHER);
    } else {
        assert_non_null(theirs);
        assert_same_children(ours, theirs, type == PLIST_DICT);
    }
}

static void random_trees_are_read_back_from_both_formats(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int round = 0; round < 400; round++) {
        plist_t theirs = make_value(&random, 0);
        char *bytes = NULL;
        uint32_t size = 0;
        if (round % 2)
            plist_to_xml(theirs, &bytes, &size);
        else
            plist_to_bin(theirs, &bytes, &size);
        struct rp_plist ours = {0};
        assert_int_equal(rp_plist_parse(&ours, bytes, size, "it", NULL), 0);
        assert_same(ours.root, theirs);
        rp_plist_free(&ours);
        plist_free(theirs);
        free(bytes);
    }
}

static int parse_value(struct rp_plist *plist, const char *value)
{
    char text[256];
    snprintf(text, sizeof text, "<plist><dict><key>k</key>%s</dict></plist>", value);
    rp_plist_free(plist);
    return rp_plist_parse(plist, text, strlen(text), "it", NULL);
}

static void references_are_decoded_and_other_ampersands_stay(void **state)
{
    (void)state;
    struct rp_plist plist = {0};
    assert_int_equal(parse_value(&plist,
                                 "<string>&#65;&#xE9;&#x1f600;<!-- -->&apos;<![CDATA[&lt;]]>"
                                 " a&b &#0; &#99999999999; &#6</string>"),
                     0);
    assert_string_equal(rp_plist_find(plist.root, "k")->text,
                        "Aé😀'&lt; a&b &#0; &#99999999999; &#6");
    rp_plist_free(&plist);
}

static void what_is_out_of_place_is_refused(void **state)
{
    (void)state;
    static const char *const values[] = {
        "<bool>true</bool>",    "<true>false</true>", "<string><true/></string>",
        "<array>text</array>",  "<plist/>",           "<array><key>k</key></array>",
        "<true/></dict><dict>",
    };
    struct rp_plist plist = {0};
    for (size_t i = 0; i < RP_COUNT(values); i++)
        assert_int_equal(parse_value(&plist, values[i]), -EBADMSG);
    rp_plist_free(&plist);
}

static void markup_ends_where_xml_says(void **state)
{
    (void)state;
    static const char *const documents[] = {
        "<!DOCTYPE plist [\n<!ELEMENT a ANY>\n]\n><dict><key>k</key><string>v</string></dict>",
        "<!DOCTYPE plist SYSTEM 'a[1>.dtd'><dict><key>k</key><string>v</string></dict>",
        "<dict><key>k</key><!--> <true/> --><!---> a --><string>v</string></dict>",
        "<dict><key note='\"/>'>k</key><string note=\"it's > 1\">v</string></dict>",
    };
    for (size_t i = 0; i < RP_COUNT(documents); i++) {
        struct rp_plist plist = {0};
        assert_int_equal(rp_plist_parse(&plist, documents[i], strlen(documents[i]), "it", NULL), 0);
        assert_string_equal(rp_plist_find(plist.root, "k")->text, "v");
        rp_plist_free(&plist);
    }
}

/* As `defaults write -float` stores them. */
static void a_real_of_four_bytes_is_the_decimal_that_was_typed(void **state)
{
    (void)state;
    enum { REAL_AT = 14 };
    uint8_t bytes[] = "bplist00\xd1\1\2\x51k\x22....\x08\x0b\x0d"
                      "\0\0\0\0\0\0\1\1\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x12";
    for (int step = 0; step <= 1000000; step += step < 2000 ? 1 : 499) {
        double typed = step / 10000.0;
        float narrow = (float)typed;
        uint32_t bits;
        memcpy(&bits, &narrow, sizeof bits);
        for (int i = 0; i < 4; i++)
            bytes[REAL_AT + i] = (uint8_t)(bits >> (24 - 8 * i));
        struct rp_plist plist = {0};
        assert_int_equal(rp_plist_parse(&plist, bytes, sizeof bytes - 1, "it", NULL), 0);
        assert_true(rp_plist_find(plist.root, "k")->real == typed);
        rp_plist_free(&plist);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_trees_are_read_back_from_both_formats),
        cmocka_unit_test(references_are_decoded_and_other_ampersands_stay),
        cmocka_unit_test(what_is_out_of_place_is_refused),
        cmocka_unit_test(markup_ends_where_xml_says),
        cmocka_unit_test(a_real_of_four_bytes_is_the_decimal_that_was_typed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
