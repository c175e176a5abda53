#include "service/remote/remote_state.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "spool/files.h"
#include "spool/state_file.h"

#define VERSION 1
#define MAX_SIZE (64 * RP_KIB)
#define LOCK_PATIENCE_MS 100

static int64_t number_of(const json_t *file, const char *key)
{
    json_int_t number = json_integer_value(json_object_get(file, key));
    return number > 0 && number < INT64_MAX ? number : 0;
}

static void copy_text(char *copy, size_t size, const json_t *file, const char *key)
{
    const char *text = json_string_value(json_object_get(file, key));
    snprintf(copy, size, "%s", text ? text : "");
}

int rp_remote_state_read(const char *spool, struct rp_remote_state *state, struct rp_error *error)
{
    *state = (struct rp_remote_state){0};
    struct rp_buffer text = {0};
    int result = rp_state_file_read(spool, RP_REMOTE_STATE_FILE, MAX_SIZE, &text, error);
    json_t *file = NULL;
    if (result == 0 && rp_json_parse(text.data, text.size, &file, NULL) == -ENOMEM)
        result = rp_fail(error, -ENOMEM, "out of memory");
    rp_buffer_free(&text);
    if (number_of(file, "version") == VERSION) {
        struct rp_remote_failure *failure = &state->last_failure;
        copy_text(state->url, sizeof state->url, file, "url");
        copy_text(failure->reason, sizeof failure->reason, file, "reason");
        copy_text(failure->error.message, sizeof failure->error.message, file, "last_error");
        state->interval_ns = number_of(file, "interval_ns");
        state->last_success_epoch_ns = number_of(file, "last_success_epoch_ns");
        state->last_error_epoch_ns = number_of(file, "last_error_epoch_ns");
        state->failures = number_of(file, "failures");
    } else if (result == 0) {
        result = rp_fail(error, -EBADMSG,
                         "%s/" RP_REMOTE_STATE_FILE " is damaged, or needs a newer rumprof; the "
                         "next fetch replaces it",
                         spool);
    }
    json_decref(file);
    return result == -ENOENT ? 0 : result;
}

int rp_remote_state_store(const char *spool, const struct rp_remote_state *state,
                          struct rp_error *error)
{
    json_t *file = json_pack(
        "{s:i, s:o, s:I, s:I, s:I, s:I, s:o, s:o}", "version", VERSION, "url",
        rp_json_of_text(state->url), "interval_ns", (json_int_t)state->interval_ns,
        "last_success_epoch_ns", (json_int_t)state->last_success_epoch_ns, "last_error_epoch_ns",
        (json_int_t)state->last_error_epoch_ns, "failures", (json_int_t)state->failures, "reason",
        rp_json_of_text(state->last_failure.reason), "last_error",
        rp_json_of_text(state->last_failure.error.message));
    char *text = rp_json_format(file, JSON_INDENT(2));
    json_decref(file);
    if (!text)
        return rp_fail(error, -ENOMEM, "out of memory");
    int claim = rp_state_file_lock(spool, RP_REMOTE_STATE_FILE, LOCK_PATIENCE_MS, error),
        result = claim;
    if (claim >= 0) {
        result =
            rp_state_file_replace(spool, RP_REMOTE_STATE_FILE, text, strlen(text), false, error);
        rp_spool_release(claim);
    }
    free(text);
    return result;
}
