#include "tools/cli/demo_report.h"

#include <errno.h>
#include <string.h>

#include "base/encoding/json.h"
#include "exporter/comments.h"
#include "proto/sample_types.h"

#define BAR "##############"
#define BAR_WIDTH ((int)sizeof BAR - 1)

struct step {
    const char *function, *what;
    int64_t wall_ns, cpu_ns, hung_ns;
    const char *view; /* of its heaviest sample */
};

struct hang {
    int64_t start_ns, duration_ns;
};

static struct hang longest_hang(const struct rp_profile *profile)
{
    struct hang longest = {0};
    size_t cursor = 0;
    for (const char *text; (text = rp_next_comment(profile, RP_COMMENT_RUM_EVENT, &cursor));) {
        json_t *event;
        rp_json_parse(text, strlen(text), &event, NULL);
        const char *type;
        json_int_t start_ns, duration_ns;
        if (json_unpack(event, "{s:s, s:I, s:I}", "type", &type, "start_ns", &start_ns,
                        "duration_ns", &duration_ns) == 0 &&
            strcmp(type, "error") == 0 && duration_ns > longest.duration_ns)
            longest = (struct hang){start_ns, duration_ns};
        json_decref(event);
    }
    return longest;
}

static int64_t overlap_ns(struct hang hang, int64_t end_ns, int64_t duration_ns)
{
    int64_t from_ns = RP_MAX(hang.start_ns, end_ns - duration_ns);
    int64_t to_ns = RP_MIN(hang.start_ns + hang.duration_ns, end_ns);
    return RP_MAX(to_ns - from_ns, 0);
}

static bool is_in_stack(const struct rp_profile *profile, uint32_t stack, const char *function)
{
    for (; stack; stack = rp_profile_stack(profile, stack).callers) {
        struct rp_location location =
            rp_profile_location(profile, rp_profile_stack(profile, stack).location);
        for (uint32_t i = 0; i < location.line_count; i++) {
            uint32_t name = rp_profile_function(profile, location.lines[i].function).name;
            if (strcmp(rp_profile_string(profile, name), function) == 0)
                return true;
        }
    }
    return false;
}

static void measure(const struct rp_profile *profile, struct hang hang, struct step *step)
{
    int64_t heaviest_ns = 0;
    step->view = "";
    int wall = rp_sample_type_index(profile, RP_SAMPLE_WALL);
    int cpu = rp_sample_type_index(profile, RP_SAMPLE_CPU);
    for (size_t i = 0; wall >= 0 && cpu >= 0 && i < profile->samples.count; i++) {
        const struct rp_sample *sample = &profile->samples.items[i];
        if (!is_in_stack(profile, sample->stack, step->function))
            continue;
        int64_t wall_ns = rp_profile_values(profile, i)[wall];
        step->wall_ns += wall_ns;
        step->cpu_ns += rp_profile_values(profile, i)[cpu];
        step->hung_ns += overlap_ns(hang, sample->end_epoch_ns, wall_ns);
        const struct rp_label *view =
            rp_profile_find_label(profile, sample->labels, RP_LABEL_VIEW_NAME);
        if (view && wall_ns > heaviest_ns) {
            heaviest_ns = wall_ns;
            step->view = rp_profile_string(profile, view->text);
        }
    }
}

/* Returns the length of the bar. Both columns have one scale, so equal times look equal. */
static int print_time(FILE *stream, int64_t time_ns, int64_t total_ns, int64_t longest_ns)
{
    int length = (int)((time_ns * BAR_WIDTH + longest_ns / 2) / longest_ns);
    fprintf(stream, "%5.0f ms %3.0f%%%s%.*s", (double)time_ns / 1e6,
            100.0 * (double)time_ns / (double)total_ns, length ? " " : "", length, BAR);
    return length ? length + 1 : 0;
}

int rp_demo_report(FILE *stream, const struct rp_profile *profile, struct rp_error *error)
{
    struct step steps[] = {
        {.function = "fetch_feed", .what = "network wait"},
        {.function = "parse_feed", .what = "parsing"},
        {.function = "lay_out_views", .what = "layout"},
        {.function = "decode_image", .what = "image decoding"},
        {.function = "update_cache", .what = "lock wait"},
    };
    const struct step *slowest = steps, *most_waiting = steps, *busiest = steps, *hung = steps;
    struct hang hang = longest_hang(profile);
    struct step total = {0};
    for (struct step *step = steps; step < steps + RP_COUNT(steps); step++) {
        measure(profile, hang, step);
        total.wall_ns += step->wall_ns;
        total.cpu_ns += step->cpu_ns;
        if (step->wall_ns > slowest->wall_ns)
            slowest = step;
        if (step->wall_ns - step->cpu_ns > most_waiting->wall_ns - most_waiting->cpu_ns)
            most_waiting = step;
        if (step->cpu_ns > busiest->cpu_ns)
            busiest = step;
        if (step->hung_ns > hung->hung_ns)
            hung = step;
    }
    if (total.wall_ns == 0 || total.cpu_ns == 0)
        return rp_fail(error, -ENODATA, "the profile lacks the demo app's functions");
    if (hung->hung_ns == 0)
        return rp_fail(error, -ENODATA, "the profile lacks the demo app's hang");

    fprintf(stream, "%-32s%-28s%s\n", "Steps of the UI thread", " wall time", " CPU time");
    for (const struct step *step = steps; step < steps + RP_COUNT(steps); step++) {
        if (step == steps || strcmp(step->view, step[-1].view) != 0)
            fprintf(stream, "in the view %s\n", step->view);
        fprintf(stream, "  %-14s %-15s", step->function, step->what);
        int length = print_time(stream, step->wall_ns, total.wall_ns, slowest->wall_ns);
        fprintf(stream, "%*s", BAR_WIDTH + 1 - length, "");
        print_time(stream, step->cpu_ns, total.cpu_ns, slowest->wall_ns);
        fputc('\n', stream);
    }
    fprintf(stream,
            "\nWall time says why the app feels slow: it waits longest in %s.\n"
            "CPU time says what drains the battery: it computes most in %s.\n"
            "The app reported a hang of %.0f ms: it was in %s, in the view %s.\n",
            most_waiting->function, busiest->function, (double)hang.duration_ns / 1e6,
            hung->function, hung->view);
    return 0;
}
