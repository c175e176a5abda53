#include "tools/cli/demo_report.h"

#include <errno.h>
#include <string.h>

#include "proto/sample_types.h"
#include "tools/why/explain.h"

#define BAR "##############"
#define BAR_WIDTH ((int)sizeof BAR - 1)

struct step {
    const char *function, *what;
    int64_t wall_ns, cpu_ns;
    const char *view; /* of its heaviest sample */
};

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

static void measure(const struct rp_profile *profile, struct step *step)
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

static int explain_hang(FILE *stream, const struct rp_profile *profile, struct rp_error *error)
{
    struct rp_why why = {0};
    struct rp_why_selection longest = {0};
    rp_why_add(&why, profile, NULL, 0);
    int result = rp_why_finish(&why);
    for (size_t i = 0; i < why.events.count && !longest.event; i++)
        if (why.events.items[i].kind == RP_WHY_HANG)
            longest.event = &why.events.items[i];
    if (result == 0 && !longest.event)
        result = rp_fail(error, -ENODATA, "the profile lacks the demo app's hang");
    else if (result != 0 || rp_why_print(stream, &why, longest) != 0)
        result = rp_fail(error, -ENOMEM, "out of memory");
    rp_why_free(&why);
    return result;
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
    const struct step *slowest = steps, *most_waiting = steps, *busiest = steps;
    struct step total = {0};
    for (struct step *step = steps; step < steps + RP_COUNT(steps); step++) {
        measure(profile, step);
        total.wall_ns += step->wall_ns;
        total.cpu_ns += step->cpu_ns;
        if (step->wall_ns > slowest->wall_ns)
            slowest = step;
        if (step->wall_ns - step->cpu_ns > most_waiting->wall_ns - most_waiting->cpu_ns)
            most_waiting = step;
        if (step->cpu_ns > busiest->cpu_ns)
            busiest = step;
    }
    if (total.wall_ns == 0 || total.cpu_ns == 0)
        return rp_fail(error, -ENODATA, "the profile lacks the demo app's functions");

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
            "CPU time says what drains the battery: it computes most in %s.\n\n",
            most_waiting->function, busiest->function);
    return explain_hang(stream, profile, error);
}
