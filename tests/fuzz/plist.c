/* A plist in XML or binary, as a host reads it and as `rumprof flags set` changes it. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "flags/edit/edit.h"
#include "flags/plist_formats.h"
#include "tests/fuzz/support/flags.h"

static RP_ARRAY(void *) blocks;

/* The reader's own blocks are mapped pages, within which a sanitizer sees no bounds. */
STAND_IN(void *, rp_plist_allocate, struct rp_plist *plist, size_t size)
{
    (void)plist;
    void *block = calloc(size, 1);
    REQUIRE(block && rp_array_push(&blocks, block));
    return block;
}

static void require_sound(const struct rp_plist_node *node, int depth)
{
    if (node->type == RP_PLIST_TEXT)
        REQUIRE(strlen(node->text) <= RP_PLIST_MAX_SIZE);
    if (node->type != RP_PLIST_ARRAY && node->type != RP_PLIST_DICT)
        return;
    REQUIRE(depth <= RP_PLIST_MAX_DEPTH);
    for (const struct rp_plist_node *item = node->first; item; item = item->next) {
        REQUIRE(node->type == RP_PLIST_ARRAY || rp_plist_find(node, item->key));
        require_sound(item, depth + 1);
    }
}

static void require_edit(struct rp_bytes input, const struct rp_flag_layer *before)
{
    struct rp_flag_changes changes = {.is_removed[RP_FLAG_CPU_TIME] = true};
    REQUIRE(rp_flag_set(&changes.set, RP_FLAG_SAMPLING_HZ, 77, NULL) == 0);
    struct rp_buffer edited = {0};
    struct rp_error error = {0};
    int result = rp_flag_plist_edit(input.data, input.size, "the input", &changes, &edited, &error);
    if (result == 0) {
        struct rp_flag_layer after = {0};
        REQUIRE(rp_flag_plist_parse(edited.data, edited.size, "the edit", &after, NULL, NULL) == 0);
        for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++) {
            bool is_changed = changes.set.is_set[flag] || changes.is_removed[flag];
            REQUIRE(layers_agree(&after, is_changed ? &changes.set : before, flag));
        }
    } else {
        require_refusal(result, &error);
    }
    rp_buffer_free(&edited);
}

void fuzz_one(struct rp_bytes input)
{
    struct rp_plist plist = {0};
    struct rp_error error = {0};
    int result = rp_plist_parse(&plist, input.data, input.size, "the input", &error);
    if (result == 0) {
        struct rp_flag_layer layer = {0};
        require_sound(plist.root, 1);
        rp_flag_plist_read_dict(plist.root, "the input", &layer, &quiet_logger);
        require_in_range(&layer);
        require_edit(input, &layer);
    } else {
        require_refusal(result, &error);
    }
    rp_plist_free(&plist);
    while (blocks.count > 0)
        free(blocks.items[--blocks.count]);
}

void fuzz_make_seeds(void)
{
    struct rp_flag_changes all = {0};
    for (enum rp_flag flag = 0; flag < RP_FLAG_COUNT; flag++)
        REQUIRE(rp_flag_set(&all.set, flag, rp_flag_table[flag].built_in, NULL) == 0);
    struct rp_buffer written = {0};
    REQUIRE(rp_flag_plist_edit(NULL, 0, "the seed", &all, &written, NULL) == 0);
    seed_in_each_form(bytes_of(&written));
    rp_buffer_free(&written);
    seed_in_each_form(LITERAL("<plist><dict><!-- every other type -->"
                              "<key>is_profiling_enabled</key><string><![CDATA[off]]></string>"
                              "<key>&#x1F600;&amp;&#233;</key><array><data>AAEC</data><dict/>"
                              "<date>2024-01-02T03:04:05Z</date><integer>-1</integer></array>"
                              "</dict></plist>"));
    REQUIRE(fuzz_for_files(RELEASES "*.plist", fuzz_seed) > 0);
}
