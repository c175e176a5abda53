#include "transport/datadog/quota_answers.h"

#include <stdlib.h>
#include <string.h>

#include "base/encoding/json.h"
#include "spool/files.h"
#include "spool/state_file.h"
#include "transport/sha256.h"

#define FILE_NAME "sessions.json"
#define VERSION 1
#define MAX_SESSIONS 1000
#define MAX_SIZE (64 * RP_KIB)
#define LOCK_PATIENCE_MS 100
#define KEY_LENGTH 16

/* A digest, since the file outlasts a denial of consent, which must leave no session's id. */
static void make_key(const char *session, char key[RP_KEY_TEXT_SIZE])
{
    struct rp_entry entry = {0};
    rp_sha256(session, strlen(session), entry.key);
    rp_entry_key_text(&entry, key);
    key[KEY_LENGTH] = '\0';
}

/* The oldest first. NULL without memory. */
static json_t *read_answers(const char *spool)
{
    struct rp_buffer file = {0};
    json_t *root = NULL;
    if (rp_state_file_read(spool, FILE_NAME, MAX_SIZE, &file, NULL) == 0 && file.size > 0)
        rp_json_parse(file.data, file.size, &root, NULL);
    rp_buffer_free(&file);
    json_t *answers = json_object_get(root, "admitted");
    bool is_sound =
        json_integer_value(json_object_get(root, "version")) == VERSION && json_is_object(answers);
    answers = is_sound ? json_incref(answers) : json_object();
    json_decref(root);
    return answers;
}

static enum rp_quota_answer look_up(const json_t *answers, const char *key)
{
    const json_t *value = json_object_get(answers, key);
    return json_is_true(value)    ? RP_QUOTA_ADMITTED
           : json_is_false(value) ? RP_QUOTA_REFUSED
                                  : RP_QUOTA_UNKNOWN;
}

enum rp_quota_answer rp_quota_answers_find(const char *spool, const char *session)
{
    char key[RP_KEY_TEXT_SIZE];
    make_key(session, key);
    json_t *answers = read_answers(spool);
    enum rp_quota_answer answer = look_up(answers, key);
    json_decref(answers);
    return answer;
}

/* Not synced: to lose an answer only costs another question. */
static void write_answers(const char *spool, json_t *answers)
{
    while (json_object_size(answers) > MAX_SESSIONS)
        json_object_del(answers, json_object_iter_key(json_object_iter(answers)));
    json_t *root = json_pack("{s:i, s:O}", "version", VERSION, "admitted", answers);
    char *text = rp_json_format(root, JSON_COMPACT);
    if (text)
        rp_state_file_replace(spool, FILE_NAME, text, strlen(text), false, NULL);
    free(text);
    json_decref(root);
}

enum rp_quota_answer rp_quota_answers_store(const char *spool, const char *session,
                                            enum rp_quota_answer answer)
{
    char key[RP_KEY_TEXT_SIZE];
    make_key(session, key);
    int claim = rp_state_file_lock(spool, FILE_NAME, LOCK_PATIENCE_MS, NULL);
    if (claim < 0)
        return RP_QUOTA_UNKNOWN;
    json_t *answers = read_answers(spool);
    enum rp_quota_answer before = look_up(answers, key);
    if (before != answer && before != RP_QUOTA_REFUSED &&
        json_object_set_new(answers, key, json_boolean(answer == RP_QUOTA_ADMITTED)) == 0)
        write_answers(spool, answers);
    json_decref(answers);
    rp_spool_release(claim);
    return before;
}
