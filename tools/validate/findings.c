#include "tools/validate/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_MESSAGE_SIZE 1024

#define RULE_INFO(name, id, severity, advice) {id, RP_SEVERITY_##severity, advice},
const struct rp_rule_info rp_rules[RP_RULE_COUNT] = {RP_RULES(RULE_INFO)};

const char *const rp_severity_names[RP_SEVERITY_COUNT] = {"error", "warning", "info"};

RP_PRINTF(4, 0)
static void add(struct rp_findings *findings, enum rp_rule rule, json_t *figures,
                const char *format, va_list arguments)
{
    char text[MAX_MESSAGE_SIZE];
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the callers start it */
    vsnprintf(text, sizeof text, format, arguments);
    struct rp_buffer valid = {0};
    rp_text_append_utf8(&valid, text, strlen(text));
    struct rp_finding finding = {rule, valid.data, figures ? figures : json_object(), 1};
    if (!valid.failed && json_is_object(finding.figures) && rp_array_push(&findings->list, finding))
        return;
    findings->failed = true;
    rp_buffer_free(&valid);
    json_decref(finding.figures);
}

bool rp_findings_repeat(struct rp_findings *findings, enum rp_rule rule)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        if (findings->list.items[i].rule == rule) {
            findings->list.items[i].count++;
            return true;
        }
    }
    return false;
}

void rp_findings_add(struct rp_findings *findings, enum rp_rule rule, json_t *figures,
                     const char *format, ...)
{
    if (rp_findings_repeat(findings, rule)) {
        json_decref(figures);
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    add(findings, rule, figures, format, arguments);
    va_end(arguments);
}

void rp_findings_add_each(struct rp_findings *findings, enum rp_rule rule, json_t *figures,
                          const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(findings, rule, figures, format, arguments);
    va_end(arguments);
}

size_t rp_findings_count(const struct rp_findings *findings, enum rp_severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->list.count; i++)
        count += rp_rules[findings->list.items[i].rule].severity == severity;
    return count;
}

json_t *rp_findings_json(const struct rp_findings *findings)
{
    json_t *list = json_array();
    bool whole = list && !findings->failed;
    for (enum rp_severity severity = 0; severity < RP_SEVERITY_COUNT; severity++) {
        for (size_t i = 0; whole && i < findings->list.count; i++) {
            const struct rp_finding *finding = &findings->list.items[i];
            const struct rp_rule_info *rule = &rp_rules[finding->rule];
            if (rule->severity != severity)
                continue;
            json_t *item = json_pack("{s:s, s:s, s:s, s:I, s:O, s:s}", "id", rule->id, "severity",
                                     rp_severity_names[severity], "message", finding->message,
                                     "count", (json_int_t)finding->count, "figures",
                                     finding->figures, "advice", rule->advice);
            whole = json_array_append_new(list, item) == 0;
        }
    }
    if (whole)
        return list;
    json_decref(list);
    return NULL;
}

void rp_findings_free(struct rp_findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        free(findings->list.items[i].message);
        json_decref(findings->list.items[i].figures);
    }
    free(findings->list.items);
    *findings = (struct rp_findings){0};
}

json_t *rp_figures(const struct rp_figure *figures)
{
    json_t *object = json_object();
    for (; figures->name; figures++) {
        if (json_object_set_new(object, figures->name, json_integer(figures->value)) != 0) {
            json_decref(object);
            return json_null(); /* NULL would mean that there are none */
        }
    }
    return object;
}

struct rp_time_text rp_time_text(int64_t ns)
{
    struct rp_time_text span;
    bool is_long = ns >= RP_SECOND || ns <= -RP_SECOND;
    snprintf(span.text, sizeof span.text, "%.3f %s",
             (double)ns / (double)(is_long ? RP_SECOND : RP_MS), is_long ? "s" : "ms");
    return span;
}
