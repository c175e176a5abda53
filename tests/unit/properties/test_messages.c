/* Flags, tags, JSON and uploads arrive as they left. */
#include <errno.h>
#include <plist/plist.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "flags/edit/edit.h"
#include "flags/remote.h"
#include "sdk/settings/tags.h"
#include "tests/unit/properties/dice.h"
#include "tests/unit/properties/signing.h"
#include "tools/inputs/body.h"
#include "transport/request.h"

static struct rp_flag_changes draw_changes(void)
{
    struct rp_flag_changes changes = {0};
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        const struct rp_flag_info *info = &rp_flag_table[flag];
        double span = info->most - info->least;
        double offset = info->type == RP_FLAG_BOOLEAN || info->type == RP_FLAG_INTEGER
                            ? (double)dice_below((uint64_t)span + 1)
                            : span * (double)(dice_number() >> 12) * 0x1p-52;
        if (dice_below(2))
            assert_int_equal(rp_flag_set(&changes.set, flag, info->least + offset, NULL), 0);
        else
            changes.is_removed[flag] = dice_below(2);
    }
    return changes;
}

static void edit(struct rp_buffer *file, struct rp_flag_layer *wanted)
{
    struct rp_flag_changes changes = draw_changes();
    struct rp_buffer edited = {0};
    struct rp_error error;
    if (rp_flag_plist_edit(file->data, file->size, "it", &changes, &edited, &error) != 0)
        fail_msg("%s", error.message);
    rp_buffer_free(file);
    *file = edited;
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        if (changes.set.is_set[flag] || changes.is_removed[flag]) {
            wanted->is_set[flag] = changes.set.is_set[flag];
            wanted->values[flag] = changes.set.values[flag];
        }
    }
}

static void assert_layer(const struct rp_flag_layer *found, const struct rp_flag_layer *wanted)
{
    assert_memory_equal(found->is_set, wanted->is_set, sizeof found->is_set);
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
        /* libplist stores as a float what fits one, and that is read as its shortest decimal. */
        double value = wanted->values[flag];
        assert_true(found->values[flag] == value ||
                    ((float)value == value && (float)found->values[flag] == value));
    }
}

static void a_plist_holds_its_last_edits_and_its_other_keys(void)
{
    const char *other = dice_string(30);
    bool is_binary = dice_below(2);
    plist_t root = plist_new_dict();
    plist_dict_set_item(root, "other", plist_new_string(other));
    char *bytes = NULL;
    uint32_t size = 0;
    (is_binary ? plist_to_bin : plist_to_xml)(root, &bytes, &size);
    struct rp_buffer file = {0};
    rp_buffer_append(&file, bytes, size);
    free(bytes);
    plist_free(root);

    struct rp_flag_layer wanted = {0}, found = {0};
    for (uint64_t left = 1 + dice_below(4); left > 0; left--)
        edit(&file, &wanted);
    assert_int_equal(rp_flag_plist_parse(file.data, file.size, "it", &found, NULL, NULL), 0);
    assert_layer(&found, &wanted);
    root = NULL;
    (is_binary ? plist_from_bin : plist_from_xml)(file.data, (uint32_t)file.size, &root);
    assert_string_equal(plist_get_string_ptr(plist_dict_get_item(root, "other"), NULL), other);
    plist_free(root);
    rp_buffer_free(&file);
}

static bool is_signed(const struct rp_buffer *document, const struct rp_public_keys *keys)
{
    struct rp_signature signature;
    return rp_signature_find(document->data, document->size, &signature, NULL) == 0 &&
           rp_signature_verify(&signature, document->data, keys) == 0;
}

static void signed_flags_hold_until_a_bit_changes(void)
{
    struct rp_public_keys keys;
    signing_make_keys(&keys);
    struct rp_buffer document = {0};
    struct rp_flag_layer wanted = {0}, found;
    unsigned long long version = 1 + dice_number() % RP_REMOTE_MAX_VERSION;
    rp_buffer_printf(&document,
                     "<plist><dict><key>version</key><integer>%llu</integer></dict></plist>\n",
                     version);
    edit(&document, &wanted);
    size_t signed_size = document.size;
    signing_sign(&document);
    assert_true(is_signed(&document, &keys));
    assert_int_equal(rp_remote_parse(document.data, document.size, "it",
                                     &(struct rp_remote_target){0}, &found, NULL, NULL),
                     0);
    assert_layer(&found, &wanted);
    assert_int_equal(found.version, version);
    ((unsigned char *)document.data)[dice_below(signed_size)] ^= 1U << dice_below(8);
    assert_false(is_signed(&document, &keys));
    rp_buffer_free(&document);
}

static char *send_tags(const rp_tags *tags, enum rp_protocol protocol)
{
    json_t *event = json_pack("{s:i, s:i, s:[]}", "start_ns", 1, "end_ns", 2, "tags");
    for (size_t i = 0; i < tags->count; i++)
        json_array_append_new(json_object_get(event, "tags"), json_string(tags->items[i]));
    char *text = rp_json_format(event, 0);
    json_decref(event);
    struct rp_wire_event wire;
    assert_non_null(text);
    assert_int_equal(
        rp_event_translate((struct rp_bytes){text, strlen(text)}, protocol, &wire, NULL), 0);
    event = json_loads(wire.text, 0, NULL);
    char *list = strdup(json_string_value(json_object_get(event, "tags_profiler")));
    json_decref(event);
    rp_wire_event_free(&wire);
    free(text);
    return list;
}

static void repaired_tags_are_valid_and_reach_the_wire(void)
{
    rp_tags tags = {0}, found = {0};
    for (uint64_t key = dice_below(20); key > 0; key--) {
        char value[RP_MAX_TAG_BYTES - 8], again[sizeof value], tag[RP_MAX_TAG_BYTES + 32];
        rp_tag_repair(value, sizeof value, dice_string(300));
        rp_tag_repair(again, sizeof again, value);
        assert_string_equal(again, value);
        snprintf(tag, sizeof tag, "key%d:%s", (int)key, value);
        assert_int_equal(rp_tags_add(&tags, tag, strlen(tag), NULL), value[0] ? 0 : -EINVAL);
    }
    char *list = send_tags(&tags, dice_below(2) ? RP_PROTOCOL_RUM : RP_PROTOCOL_DATADOG);
    size_t length = 0;
    for (const char *tag = list; rp_tags_next(list, &tag, &length);)
        if (strncmp(tag, "key", 3) == 0)
            assert_int_equal(rp_tags_add(&found, tag, length, NULL), 0);
    assert_int_equal(found.count, tags.count);
    for (size_t i = 0; i < found.count && i < tags.count; i++)
        assert_string_equal(found.items[i], tags.items[i]);
    free(list);
    rp_tags_free(&tags);
    rp_tags_free(&found);
}

static json_t *draw_json(int depth)
{
    uint64_t kind = depth == 0 ? dice_below(2) : 2 * (depth > 3) + dice_below(depth > 3 ? 2 : 4);
    if (kind >= 2)
        return kind == 2 ? json_integer((json_int_t)dice_number()) : json_string(dice_string(300));
    json_t *parent = kind == 0 ? json_array() : json_object();
    for (uint64_t left = dice_below(4); left > 0; left--) {
        json_t *child = draw_json(depth + 1);
        if (kind == 0)
            json_array_append_new(parent, child);
        else
            json_object_set_new(parent, dice_string(20), child);
    }
    return parent;
}

static void json_is_read_as_jansson_reads_it(void)
{
    json_t *value = draw_json(0), *found;
    char *text =
        rp_json_format(value, dice_below(2) ? JSON_COMPACT : JSON_INDENT(2) | JSON_ENSURE_ASCII);
    size_t size = strlen(text);
    assert_int_equal(rp_json_parse(text, size, &found, NULL), 0);
    assert_true(json_equal(found, value));
    json_decref(found);
    json_decref(value);

    text[dice_below(size)] = "[]{},\" 1"[dice_below(8)];
    json_error_t wanted, problem;
    value = json_loadb(text, size, 0, &wanted);
    assert_int_equal(rp_json_parse(text, size, &found, &problem), value ? 0 : -EBADMSG);
    assert_true(value ? json_equal(found, value) : strcmp(problem.text, wanted.text) == 0);
    json_decref(found);
    json_decref(value);
    free(text);
}

static void assert_part(const struct rp_body_part *part, const char *bytes, size_t size)
{
    assert_true(part && part->contents.size == size &&
                memcmp(part->contents.data, bytes, size) == 0);
}

static void an_upload_is_taken_apart_as_it_was_put_together(void)
{
    enum rp_protocol protocol = dice_below(2) ? RP_PROTOCOL_RUM : RP_PROTOCOL_DATADOG;
    bool is_rum = protocol == RP_PROTOCOL_RUM;
    char text[256];
    snprintf(text, sizeof text, "{%s", is_rum ? "\"runtime\":\"ios\"}" : dice_string(200));
    struct rp_wire_event event = {text,
                                  .pprof_file = dice_below(2) ? "wall.pprof" : "profile.pprof"};
    event.rum_events = is_rum || dice_below(2) ? (char *)dice_string(200) : NULL;
    char boundary[32], header[96];
    snprintf(boundary, sizeof boundary, "B%016llX", (unsigned long long)dice_below(UINT64_MAX));
    snprintf(header, sizeof header, "Content-Type: multipart/form-data; boundary=%s\r\n", boundary);
    struct rp_buffer pprof = {0}, sent = {0};
    dice_bytes(&pprof, 300);
    rp_buffer_printf(&pprof, "\r\n--%.*s!", (int)dice_below(strlen(boundary)), boundary);
    dice_bytes(&pprof, 300);
    rp_protocol_ops(protocol)->write_body(&sent, boundary, &event,
                                          (struct rp_bytes){pprof.data, pprof.size});

    struct rp_body body = {0};
    struct rp_error error;
    struct rp_http_request request = {.headers = {header, strlen(header)},
                                      .body = {sent.data, sent.size}};
    if (rp_body_parse(&body, &request, false, &error) != 0)
        fail_msg("%s", error.message);
    assert_int_equal(body.protocol, protocol);
    assert_int_equal(body.part_count, event.rum_events ? 3 : 2);
    assert_part(body.profile, pprof.data, pprof.size);
    assert_part(body.event, event.text, strlen(event.text));
    if (event.rum_events)
        assert_part(body.rum_events, event.rum_events, strlen(event.rum_events));
    rp_body_free(&body);
    rp_buffer_free(&pprof);
    rp_buffer_free(&sent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(a_plist_holds_its_last_edits_and_its_other_keys, 200),
        property_test(signed_flags_hold_until_a_bit_changes, 5),
        property_test(repaired_tags_are_valid_and_reach_the_wire, 100),
        property_test(json_is_read_as_jansson_reads_it, 200),
        property_test(an_upload_is_taken_apart_as_it_was_put_together, 200),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
