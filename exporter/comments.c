#include "exporter/comments.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "exporter/accounting.h"

#define TOTAL_WINDOWS "windows"
#define TOTAL_RECOVERED "recovered_windows"

struct loss_total {
    char name[64];
};

static struct loss_total loss_total(enum rp_loss loss)
{
    struct loss_total total;
    snprintf(total.name, sizeof total.name, "loss.%s", rp_loss_name(loss));
    return total;
}

void rp_add_tags(struct rp_profile *profile, const struct rp_window *window, bool recovered)
{
    for (size_t i = 0; i < window->tags.count; i++)
        rp_profile_add_comment(profile, RP_COMMENT_TAG "%s", window->tags.items[i]);
    rp_profile_add_comment(profile, RP_COMMENT_TAG "runtime-id:%s", window->begin.runtime_id);
    rp_profile_add_comment(profile, RP_COMMENT_TAG "profile_seq:%" PRIu64, window->begin.sequence);
    if (recovered)
        rp_profile_add_comment(profile, RP_COMMENT_TAG "recovered:true");
}

void rp_add_comments(struct rp_profile *profile, const struct rp_window *window)
{
    const struct rp_begin_record *begin = &window->begin;
    bool recovered = window->seal == RP_SEAL_NONE;
    rp_profile_add_comment(profile, RP_COMMENT_PROCESS "%" PRIu64 " %s", begin->process_id,
                           begin->process_name);
    rp_add_tags(profile, window, recovered);
    if (window->server_offset_ns != 0)
        rp_profile_add_comment(profile, RP_COMMENT_SERVER_OFFSET "%" PRId64,
                               window->server_offset_ns);
    if (*begin->gap_reason)
        rp_profile_add_comment(profile, RP_COMMENT_GAP "%s", begin->gap_reason);
    if (window->stop_reason)
        rp_profile_add_comment(profile, RP_COMMENT_STOP "%s", window->stop_reason);
    else if (begin->sequence == 0 && window->seal == RP_SEAL_LAST)
        rp_profile_add_comment(profile, RP_COMMENT_ONLY_WINDOW "true");
    for (size_t i = 0; i < window->sources.count; i++)
        rp_profile_add_comment(profile, RP_COMMENT_SOURCE "%s", window->sources.items[i]);
    for (size_t i = 0; i < window->notes.count; i++)
        rp_profile_add_comment(profile, RP_COMMENT_NOTE "%s", window->notes.items[i]);
    if (window->damaged)
        rp_profile_add_comment(profile, RP_COMMENT_NOTE
                               "A window file was damaged. What followed the damage is missing.");
    rp_profile_add_total(profile, TOTAL_WINDOWS, 1);
    rp_profile_add_total(profile, TOTAL_RECOVERED, recovered);
    if (begin->records_cpu_time)
        rp_profile_add_total(profile, RP_TOTAL_PROCESS_CPU, window->process_cpu_ns);
    rp_profile_add_total(profile, RP_TOTAL_PROFILER_CPU, rp_profiler_cpu_ns(window));
    if (window->observer_cpu_ns > 0)
        rp_profile_add_total(profile, RP_TOTAL_OBSERVER_CPU, window->observer_cpu_ns);
    for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++)
        rp_profile_add_total(profile, loss_total(loss).name,
                             (int64_t)RP_MIN(window->losses[loss], INT64_MAX));
}

static bool has_in_path(const char *text, const char *name)
{
    return strchr(text, '/') && strstr(text, name);
}

void rp_add_home_comment(struct rp_profile *profile, const struct rp_window *window)
{
    const char *home = window->begin.home;
    size_t end = home && home[0] == '/' ? strlen(home) : 0;
    while (end > 0 && home[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && home[start - 1] != '/')
        start--;
    if (start == end)
        return;
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.*s", (int)(end - start), home + start);
    bool is_shown = false;
    for (uint32_t id = 1; !is_shown && id <= rp_intern_table_count(&profile->strings); id++)
        is_shown = has_in_path(rp_profile_string(profile, id), name);
    const char *comment;
    for (size_t i = 0; !is_shown && (comment = rp_profile_comment(profile, i)); i++)
        is_shown = has_in_path(comment, name);
    if (is_shown)
        rp_profile_add_comment(profile, RP_COMMENT_HOME "%s", home);
}

const char *rp_next_comment(const struct rp_profile *profile, const char *prefix, size_t *cursor)
{
    for (const char *comment; (comment = rp_profile_comment(profile, (*cursor)++));)
        if (strncmp(comment, prefix, strlen(prefix)) == 0)
            return comment + strlen(prefix);
    return NULL;
}

const char *rp_export_next_note(const struct rp_profile *profile, size_t *cursor)
{
    return rp_next_comment(profile, RP_COMMENT_NOTE, cursor);
}

struct rp_export_totals rp_export_totals(const struct rp_profile *profile)
{
    struct rp_export_totals totals = {
        .windows = rp_profile_total(profile, TOTAL_WINDOWS),
        .recovered_windows = rp_profile_total(profile, TOTAL_RECOVERED),
        .process_cpu_ns = rp_profile_total(profile, RP_TOTAL_PROCESS_CPU),
        .outside_cpu_ns = rp_profile_total(profile, RP_TOTAL_OUTSIDE_CPU),
        .profiler_cpu_ns = rp_profile_total(profile, RP_TOTAL_PROFILER_CPU),
        .observer_cpu_ns = rp_profile_total(profile, RP_TOTAL_OBSERVER_CPU),
    };
    for (enum rp_loss loss = 0; loss < RP_LOSS_COUNT; loss++)
        totals.losses[loss] = rp_profile_total(profile, loss_total(loss).name);
    return totals;
}
