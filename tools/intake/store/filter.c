#include "tools/intake/store/filter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/inputs/times.h"

static json_t *parse_time(const char *text)
{
    int64_t epoch_ns;
    return rp_time_parse(text, &epoch_ns) ? json_integer(epoch_ns) : NULL;
}

static json_t *parse_id(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits <= 18 && !text[digits] ? json_integer(strtoll(text, NULL, 10))
                                                       : NULL;
}

static json_t *parse_limit(const char *text)
{
    long limit = strtol(text, NULL, 10);
    return limit >= 1 && limit <= RP_MAX_PAGE_SIZE ? parse_id(text) : NULL;
}

static json_t *parse_order(const char *text)
{
    return strcmp(text, "newest") == 0 || strcmp(text, "oldest") == 0 ? json_string(text) : NULL;
}

static json_t *parse_list(const char *text, json_t *(*parse_item)(const char *))
{
    char *copy = strdup(text), *rest = copy;
    json_t *list = copy ? json_array() : NULL;
    for (const char *item; list && (item = strsep(&rest, ","));) {
        item += strspn(item, " ");
        if (!item[0] || json_array_append_new(list, parse_item(item)) != 0) {
            json_decref(list);
            list = NULL;
        }
    }
    free(copy);
    return list;
}

static json_t *parse_ids(const char *text)
{
    return parse_list(text, parse_id);
}

static json_t *parse_types(const char *text)
{
    return parse_list(text, json_string);
}

static json_t *parse_tags(const char *text)
{
    return text[0] ? parse_list(text, json_string) : json_array();
}

static json_t *parse_findings(const char *text)
{
    bool is_known = !text[0] || strcmp(text, "any") == 0 || strcmp(text, "errors") == 0;
    return is_known ? json_string(text) : NULL;
}

#define A_TIME "a time such as 2026-05-07T09:54:57Z, or a number since the epoch"

static const struct argument {
    const char *name;
    json_t *(*parse)(const char *text);
    const char *takes;
    const char *condition; /* NULL for those of paging */
} arguments[] = {
    {"service", json_string, "UTF-8", "service = :service"},
    {"env", json_string, "UTF-8", "env = :env"},
    {"version", json_string, "UTF-8", "version = :version"},
    {"cohort", json_string, "UTF-8", "cohort = :cohort"},
    {"application", json_string, "UTF-8", "application_id = lower(:application)"},
    {"session", json_string, "UTF-8", "session_id = lower(:session)"},
    {"view", json_string, "UTF-8",
     "(:view <> '') = EXISTS (SELECT 1 FROM views WHERE upload_id = uploads.id AND "
     ":view IN ('', view_id, view_name))"},
    {"from", parse_time, A_TIME, "(end_ns > :from OR start_ns >= :from)"},
    {"until", parse_time, A_TIME, "start_ns < :until"},
    {"type", parse_types, "sample types, such as wall-time,cpu-time",
     "NOT EXISTS (SELECT 1 FROM json_each(:type) AS wanted WHERE NOT EXISTS (SELECT 1 FROM "
     "json_each(types) AS own WHERE instr(own.value || '/', wanted.value || '/') = 1))"},
    {"tag", parse_tags, "tags, such as host:web-1,region",
     "(:tag <> '[]') = (tags <> '[]') AND NOT EXISTS (SELECT 1 FROM json_each(:tag) AS wanted "
     "WHERE NOT EXISTS (SELECT 1 FROM json_each(tags) AS own WHERE wanted.value IN "
     "(own.value, substr(own.value, 1, instr(own.value, ':') - 1))))"},
    {"findings", parse_findings, "any, errors or nothing",
     "(:findings <> '') = (errors + (:findings <> 'errors') * warnings > 0 OR uploads.id IN "
     "(SELECT upload_id FROM series_findings WHERE "
     "series_errors + (:findings <> 'errors') * series_warnings > 0))"},
    {"upload", parse_ids, "ids, such as 3,4,7",
     "uploads.id IN (SELECT value FROM json_each(:upload))"},
    {"after", parse_id, "an upload's id", NULL},
    {"before", parse_id, "an upload's id", NULL},
    {"limit", parse_limit, "a number from 1 to 1000", NULL},
    {"order", parse_order, "oldest or newest", NULL},
};

static int refuse_name(const char *name, bool paged, struct rp_error *error)
{
    struct rp_buffer known = {0};
    for (size_t i = 0; i < RP_COUNT(arguments); i++)
        if (arguments[i].condition || paged)
            rp_buffer_printf(&known, "%s%s", i ? ", " : "", arguments[i].name);
    rp_error_set(error, "'%.100s' is none of %s", name, known.failed ? "" : known.data);
    rp_buffer_free(&known);
    return -EINVAL;
}

int rp_filter_add(json_t *filter, bool paged, const char *name, const char *text, size_t size,
                  struct rp_error *error)
{
    const struct argument *found = NULL;
    for (size_t i = 0; i < RP_COUNT(arguments); i++)
        if (strcmp(arguments[i].name, name) == 0 && (arguments[i].condition || paged))
            found = &arguments[i];
    if (!found)
        return refuse_name(name, paged, error);
    if (json_object_get(filter, name))
        return rp_fail(error, -EINVAL, "%s is given twice", name);
    if (strlen(text) != size || json_object_set_new(filter, name, found->parse(text)) != 0)
        return rp_fail(error, -EINVAL, "%s takes %s, not '%.100s'", name, found->takes, text);
    return 0;
}

void rp_filter_append_condition(const json_t *filter, struct rp_buffer *sql)
{
    rp_buffer_printf(sql, "1");
    for (size_t i = 0; i < RP_COUNT(arguments); i++)
        if (arguments[i].condition && json_object_get(filter, arguments[i].name))
            rp_buffer_printf(sql, " AND %s", arguments[i].condition);
}
