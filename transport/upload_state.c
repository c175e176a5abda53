#include "transport/upload_state.h"

#include <errno.h>
#include <jansson.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "spool/files.h"
#include "spool/state_file.h"

#define VERSION 1
#define MAX_SIZE (64 * RP_KIB)
#define LOCK_PATIENCE_MS 100
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* Leaves room to add two of them. */
#define MAX_NUMBER (INT64_MAX / 2)

#define MEMBER_SIZE(member) sizeof(((struct rp_upload_state *)0)->member)
#define NUMBER(name, member) name, offsetof(struct rp_upload_state, member), 0
#define TEXT(member) #member, offsetof(struct rp_upload_state, member), MEMBER_SIZE(member)

static const struct field {
    const char *name;
    size_t offset, text_size;
} fields[] = {
    {TEXT(destination)},
    {TEXT(protocol)},
    {NUMBER("last_success_epoch_ns", last_success_epoch_ns)},
    {NUMBER("last_error_epoch_ns", last_error_epoch_ns)},
    {TEXT(last_error)},
    {TEXT(fix)},
    {NUMBER("failures", failures)},
    {NUMBER("needs_fix", needs_fix)},
    {NUMBER("next_attempt_epoch_ns", next_attempt_epoch_ns)},
    {NUMBER("uploaded", counts.uploaded)},
    {NUMBER("refused", counts.refused)},
    {NUMBER("too_old", counts.too_old)},
    {NUMBER("damaged", counts.damaged)},
    {NUMBER("fingerprint", fingerprint)},
    {NUMBER("last_status", last_status)},
    {NUMBER("retry_after_ns", retry_after_ns)},
    {TEXT(resume_after)},
};

static bool read_field(const json_t *root, const struct field *field, struct rp_upload_state *state)
{
    const json_t *value = json_object_get(root, field->name);
    char *member = (char *)state + field->offset;
    if (!value)
        return true;
    if (field->text_size > 0) {
        if (json_is_string(value))
            snprintf(member, field->text_size, "%s", json_string_value(value));
        return json_is_string(value);
    }
    int64_t number = json_integer_value(value);
    memcpy(member, &number, sizeof number);
    return json_is_integer(value) && number >= 0 && number <= MAX_NUMBER;
}

static int decode(const struct rp_buffer *file, const char *path, struct rp_upload_state *state,
                  struct rp_error *error)
{
    const char *text = file->data ? file->data : "";
    size_t skip = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    json_t *root;
    if (rp_json_parse(text + skip, file->size - skip, &root, NULL) == -ENOMEM)
        return rp_fail(error, -ENOMEM, "out of memory while reading %s", path);
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    bool sound = version == VERSION;
    for (size_t i = 0; sound && i < RP_COUNT(fields); i++)
        sound = read_field(root, &fields[i], state);
    json_decref(root);
    if (sound)
        return 0;
    *state = (struct rp_upload_state){0};
    if (version > VERSION)
        return rp_fail(error, -ENOTSUP, "%s needs a newer rumprof", path);
    return rp_fail(error, -EBADMSG, "%s is damaged; the next upload replaces it", path);
}

int rp_upload_state_read(const char *spool, struct rp_upload_state *state, struct rp_error *error)
{
    *state = (struct rp_upload_state){0};
    char path[PATH_MAX];
    rp_spool_join(path, spool, RP_UPLOAD_STATE_FILE);
    struct rp_buffer file = {0};
    int result = rp_state_file_read(spool, RP_UPLOAD_STATE_FILE, MAX_SIZE, &file, error);
    if (result == 0)
        result = decode(&file, path, state, error);
    rp_buffer_free(&file);
    if (result == -EFBIG)
        return -EBADMSG;
    return result == -ENOENT ? 0 : result;
}

static json_t *encode_field(const struct field *field, const struct rp_upload_state *state)
{
    const char *member = (const char *)state + field->offset;
    if (field->text_size == 0) {
        int64_t number;
        memcpy(&number, member, sizeof number);
        return json_integer(number);
    }
    return rp_json_of_text(member);
}

/* Not synced: an upload must not wait for the disk, and no profile depends on this file. */
static int write_state(const char *spool, const struct rp_upload_state *state,
                       struct rp_error *error)
{
    json_t *root = json_pack("{s:i}", "version", VERSION);
    bool complete = root != NULL;
    for (size_t i = 0; complete && i < RP_COUNT(fields); i++)
        complete = json_object_set_new(root, fields[i].name, encode_field(&fields[i], state)) == 0;
    char *text = complete ? rp_json_format(root, JSON_INDENT(2)) : NULL;
    json_decref(root);
    if (!text)
        return rp_fail(error, -ENOMEM, "out of memory");
    int result =
        rp_state_file_replace(spool, RP_UPLOAD_STATE_FILE, text, strlen(text), false, error);
    free(text);
    return result;
}

static void combine(struct rp_upload_state *state, const struct rp_upload_state *stored)
{
    state->counts.uploaded += stored->counts.uploaded;
    state->counts.refused += stored->counts.refused;
    state->counts.too_old += stored->counts.too_old;
    state->counts.damaged += stored->counts.damaged;
    /* A time in the future comes from a clock that has been set back since. */
    int64_t now_ns = rp_epoch_ns();
    if (stored->last_success_epoch_ns > state->last_success_epoch_ns &&
        stored->last_success_epoch_ns <= now_ns)
        state->last_success_epoch_ns = stored->last_success_epoch_ns;
    if (state->failures == 0 && stored->last_error_epoch_ns > state->last_error_epoch_ns &&
        stored->last_error_epoch_ns <= now_ns) {
        state->last_error_epoch_ns = stored->last_error_epoch_ns;
        memcpy(state->last_error, stored->last_error, sizeof state->last_error);
        memcpy(state->fix, stored->fix, sizeof state->fix);
    }
}

int rp_upload_state_store(const char *spool, const struct rp_upload_state *state,
                          struct rp_error *error)
{
    int claim = rp_state_file_lock(spool, RP_UPLOAD_STATE_FILE, LOCK_PATIENCE_MS, error);
    if (claim < 0)
        return claim;
    struct rp_upload_state stored, combined = *state;
    int result = rp_upload_state_read(spool, &stored, error);
    if (result == 0 || result == -EBADMSG) {
        combine(&combined, &stored);
        result = write_state(spool, &combined, error);
    }
    rp_spool_release(claim);
    return result;
}
