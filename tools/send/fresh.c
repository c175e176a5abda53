#include "tools/send/fresh.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/encoding/json.h"
#include "base/encoding/rfc3339.h"
#include "base/uuid.h"
#include "transport/sha256.h"

#define UUID_LENGTH (RP_UUID_SIZE - 1)
#define UUID_VERSION_AT 14
#define UUID_VARIANT_AT 19
#define UUID_LAST_GROUP_AT 24
#define DATE_LENGTH (sizeof "2026-05-07T09:54:57" - 1)

void rp_fresh_key(const struct rp_freshness *freshness, struct rp_bytes old,
                  uint8_t key[RP_DIGEST_SIZE])
{
    uint8_t salted[sizeof freshness->salt + RP_DIGEST_SIZE];
    memcpy(salted, freshness->salt, sizeof freshness->salt);
    rp_sha256(old.data, old.size, salted + sizeof freshness->salt);
    rp_sha256(salted, sizeof salted, key);
}

void rp_fresh_id(const struct rp_freshness *freshness, char *text, size_t size)
{
    char original[RP_UUID_SIZE] = "", uuid[RP_UUID_SIZE];
    if (size == UUID_LENGTH)
        memcpy(original, text, size);
    if (!rp_uuid_parse(original, uuid))
        return;
    const char *digits = strcmp(original, uuid) == 0 ? "0123456789abcdef" : "0123456789ABCDEF";
    uint8_t random[RP_DIGEST_SIZE];
    rp_fresh_key(freshness, (struct rp_bytes){uuid, UUID_LENGTH}, random);
    for (size_t i = 0; i < UUID_LAST_GROUP_AT; i++)
        if (text[i] != '-' && i != UUID_VERSION_AT && i != UUID_VARIANT_AT)
            text[i] = digits[random[i] % 16];
}

int64_t rp_fresh_time(const struct rp_freshness *freshness, int64_t time, int64_t units_per_second)
{
    int64_t moved;
    return time == 0 || __builtin_add_overflow(time, freshness->shift_s * units_per_second, &moved)
               ? time
               : moved;
}

static bool is_among(const char *key, const char *const *keys)
{
    while (*keys && strcmp(key, *keys) != 0)
        keys++;
    return *keys != NULL;
}

/* The fraction and the zone stay as they are written. */
static void refresh_date(const struct rp_freshness *freshness, char *text)
{
    char date[RP_RFC3339_SIZE];
    int64_t epoch_ns;
    snprintf(date, sizeof date, "%.*sZ", (int)DATE_LENGTH, text);
    if (strlen(text) < DATE_LENGTH || !rp_rfc3339_parse(date, &epoch_ns))
        return;
    rp_rfc3339_format(date, rp_fresh_time(freshness, epoch_ns, RP_SECOND), 0);
    memcpy(text, date, DATE_LENGTH);
}

static void refresh_tags(const struct rp_freshness *freshness, char *list)
{
    static const char key[] = "runtime-id:";
    for (size_t size; *list; list += size + (list[size] == ',')) {
        size = strcspn(list, ",");
        if (strncmp(list, key, strlen(key)) == 0)
            rp_fresh_id(freshness, list + strlen(key), size - strlen(key));
    }
}

static bool refresh_text(const struct rp_freshness *freshness, const char *key, json_t *value)
{
    static const char *const dates[] = {"start", "end", NULL};
    static const char *const tags[] = {"tags", "tags_profiler", NULL};
    static const char *const ids[] = {"id",         "session.id",   "view.id",   "vital.id",
                                      "error.id",   "long_task.id", "action.id", "user_action.id",
                                      "session_id", "sessionId",    "viewId",    "runtime-id",
                                      NULL};
    char *text = strdup(json_string_value(value));
    if (text && is_among(key, dates))
        refresh_date(freshness, text);
    else if (text && is_among(key, tags))
        refresh_tags(freshness, text);
    else if (text && is_among(key, ids))
        rp_fresh_id(freshness, text, strlen(text));
    bool whole = json_string_set(value, text) == 0;
    free(text);
    return whole;
}

static void refresh_number(const struct rp_freshness *freshness, const char *key, json_t *value)
{
    static const char *const in_ns[] = {"start_ns", "end_ns", NULL};
    int64_t per_second = is_among(key, in_ns)            ? RP_SECOND
                         : strcmp(key, "timeStamp") == 0 ? 1000
                                                         : 0;
    json_integer_set(value, rp_fresh_time(freshness, json_integer_value(value), per_second));
}

/* An item of an array goes by the array's key. The parser has limited the depth. */
static bool refresh_value(const struct rp_freshness *freshness, const char *key, json_t *value)
{
    /* A backend knows its applications by their ids. */
    if (strcmp(key, "application") == 0)
        return true;
    if (json_is_string(value))
        return refresh_text(freshness, key, value);
    if (json_is_integer(value))
        refresh_number(freshness, key, value);
    bool whole = true;
    for (size_t i = 0; i < json_array_size(value); i++)
        whole &= refresh_value(freshness, key, json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        whole &= refresh_value(freshness, json_object_iter_key(at), json_object_iter_value(at));
    return whole;
}

int rp_fresh_json(const struct rp_freshness *freshness, struct rp_bytes json, struct rp_buffer *out)
{
    json_t *document;
    int result = rp_json_parse(json.data, json.size, &document, NULL);
    out->failed |= result == -ENOMEM;
    if (result != 0)
        return result;
    rp_json_append(out, refresh_value(freshness, "", document) ? document : NULL, JSON_COMPACT);
    json_decref(document);
    return out->failed ? -ENOMEM : 0;
}
