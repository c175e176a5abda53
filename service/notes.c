#include "service/notes.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "base/file.h"
#include "base/text.h"
#include "spool/files.h"
#include "spool/state_file.h"

#define VERSION 1
#define SERVICE_TAG "service:"
/* A note comes with every window, and is not worth a write each time. */
#define REFRESH_NS (60 * RP_SECOND)

static void copy_utf8(char *copy, size_t size, const char *text)
{
    struct rp_buffer valid = {0};
    rp_text_append_utf8(&valid, text, strlen(text));
    size_t length = RP_MIN(valid.size, size - 1);
    while (length > 0 && !rp_text_is_utf8(valid.data, length))
        length--;
    snprintf(copy, size, "%.*s", (int)length, valid.data ? valid.data : "");
    rp_buffer_free(&valid);
}

bool rp_notes_add(struct rp_notes *notes, const char *text, int64_t seen_epoch_ns)
{
    struct rp_note note = {.seen_epoch_ns = RP_MAX(seen_epoch_ns, 0)}, *place = notes->items;
    copy_utf8(note.text, sizeof note.text, text);
    for (struct rp_note *known = notes->items; known < notes->items + notes->count; known++) {
        if (strcmp(known->text, note.text) == 0) {
            if (note.seen_epoch_ns - known->seen_epoch_ns < REFRESH_NS)
                return false;
            *known = note;
            return true;
        }
        place = known->seen_epoch_ns < place->seen_epoch_ns ? known : place;
    }
    if (notes->count < RP_COUNT(notes->items))
        place = &notes->items[notes->count++];
    else if (note.seen_epoch_ns - place->seen_epoch_ns < REFRESH_NS)
        return false;
    *place = note;
    return true;
}

bool rp_notes_take_tag(struct rp_notes *notes, const char *tag)
{
    if (strncmp(tag, SERVICE_TAG, strlen(SERVICE_TAG)) != 0)
        return false;
    char service[sizeof notes->service];
    copy_utf8(service, sizeof service, tag + strlen(SERVICE_TAG));
    bool is_new = strcmp(service, notes->service) != 0;
    snprintf(notes->service, sizeof notes->service, "%s", service);
    return is_new;
}

bool rp_notes_read(struct rp_notes *notes, const char *spool)
{
    struct rp_buffer contents = {0};
    json_t *file = NULL;
    if (rp_state_file_read(spool, RP_NOTES_FILE, RP_MIB, &contents, NULL) == 0)
        rp_json_parse(contents.data, contents.size, &file, NULL);
    rp_buffer_free(&contents);
    bool is_known = json_integer_value(json_object_get(file, "version")) <= VERSION;
    const char *service = json_string_value(json_object_get(file, "service"));
    if (is_known && service && !notes->service[0])
        copy_utf8(notes->service, sizeof notes->service, service);
    json_t *list = is_known ? json_object_get(file, "notes") : NULL;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text;
        json_int_t seen;
        if (json_unpack(json_array_get(list, i), "{s:s, s:I}", "text", &text, "seen_epoch_ns",
                        &seen) == 0)
            rp_notes_add(notes, text, seen);
    }
    json_decref(file);
    return is_known;
}

int rp_notes_store(struct rp_notes *notes, const char *spool, struct rp_error *error)
{
    if (!rp_notes_read(notes, spool))
        return 0;
    json_t *file =
        json_pack("{s:i, s:s, s:[]}", "version", VERSION, "service", notes->service, "notes");
    for (size_t i = 0; i < notes->count; i++)
        json_array_append_new(json_object_get(file, "notes"),
                              json_pack("{s:s, s:I}", "text", notes->items[i].text, "seen_epoch_ns",
                                        (json_int_t)notes->items[i].seen_epoch_ns));
    char path[PATH_MAX], *text = rp_json_format(file, JSON_INDENT(1));
    json_decref(file);
    rp_spool_join(path, spool, RP_NOTES_FILE);
    int result = text ? rp_file_replace(path, text, strlen(text), 0600, error)
                      : rp_fail(error, -ENOMEM, "out of memory while writing %s", path);
    free(text);
    return result;
}
