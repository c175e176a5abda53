#include "tests/mach/double/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/format.h"
#include "sampler/command_queue.h"
#include "sampler/loop.h"
#include "spool/files.h"

#define MAX_WINDOWS 64

struct session session;
static struct rp_history history;
static struct rp_loop *loop;

int session_set_up(void **state)
{
    static char spool[PATH_MAX];
    static const struct rp_sampler_config config = {
        .spool = spool, .spool_size = 512 * RP_MIB, .process_name = "app", .run_id = ""};
    if (spool_create(state) != 0)
        return -1;
    snprintf(spool, sizeof spool, "%s", spool_path("."));
    world_reset();
    memset(&history, 0, sizeof history);
    session = (struct session){.plan = {.config = &config,
                                        .purpose = RP_PURPOSE_CONTINUOUS,
                                        .consent = RP_CONSENT_GRANTED,
                                        .repeats_consent = true,
                                        .records_cpu_time = true,
                                        .cohort = "cpu",
                                        .period_ns = PERIOD_NS,
                                        .window_ns = 60 * RP_SECOND,
                                        .expiry_ns = INT64_MAX}};
    return rp_command_queue_open() ? 0 : -1;
}

int session_tear_down(void **state)
{
    rp_command_queue_close();
    rp_export_free(&session.export);
    return spool_remove(state);
}

void session_start(void)
{
    loop = rp_loop_new(&session.plan, &history);
    assert_non_null(loop);
    world.has_sampler = session.has_threads = true;
    rp_loop_open(loop);
}

void session_run(int64_t duration_ns)
{
    int64_t end_ns = world.now_ns + duration_ns;
    for (int64_t wake_ns; (wake_ns = rp_loop_next_wake_ns(loop, INT64_MAX) - START_NS) < end_ns;) {
        world.now_ns = RP_MAX(world.now_ns, wake_ns);
        session.has_threads = rp_loop_step(loop, START_NS + world.now_ns);
        assert_null(world.suspended);
    }
    world.now_ns = RP_MAX(world.now_ns, end_ns);
    rp_loop_catch_up(loop);
}

static void export_windows(void)
{
    static struct rp_window windows[MAX_WINDOWS];
    rp_names names = {0};
    assert_int_equal(rp_spool_list(spool_path(RP_WINDOWS_FOLDER), &names, NULL), 0);
    assert_in_range(names.count, 1, MAX_WINDOWS);
    for (size_t i = 0; i < names.count; i++) {
        char path[PATH_MAX];
        rp_spool_join(path, spool_path(RP_WINDOWS_FOLDER), names.items[i]);
        assert_int_equal(rp_window_read(path, &windows[i], NULL), 0);
        assert_false(windows[i].damaged);
        assert_int_not_equal(windows[i].seal, RP_SEAL_NONE);
        session.duration_ns += windows[i].duration_ns;
    }
    session.window_count = names.count;
    struct rp_exporter *exporter = rp_exporter_create(NULL);
    assert_int_equal(rp_export_windows(exporter, windows, names.count, &session.export, NULL), 0);
    rp_exporter_destroy(exporter);
    for (size_t i = 0; i < names.count; i++)
        rp_window_free(&windows[i]);
    rp_names_free(&names);
}

void session_finish(void)
{
    rp_loop_close(loop, NULL);
    rp_loop_free(loop, NULL);
    if (world.violation)
        fail_msg("The back end broke a rule: %s", world.violation);
    assert_null(world.suspended);
    assert_int_equal(world.rights, 0);
    assert_int_equal(world.lists, 0);
    export_windows();
}

void session_profile(int64_t duration_ns)
{
    session_start();
    session_run(duration_ns);
    session_finish();
}

static void add_frame(char *text, size_t size, struct rp_location location)
{
    const struct rp_profile *profile = &session.export.profile;
    if (location.mapping == 0) {
        uint32_t name = rp_profile_function(profile, location.lines[0].function).name;
        rp_format_text(text, size, rp_profile_string(profile, name));
        return;
    }
    const struct rp_mapping *mapping = &profile->mappings.items[location.mapping - 1];
    rp_format_text(text, size, strrchr(rp_profile_string(profile, mapping->filename), '/') + 1);
    rp_format_text(text, size, ".");
    rp_format_number(text, size, (location.address - FUNCTION(mapping->start, 0)) / FUNCTION_SIZE,
                     1);
}

static bool matches(const struct rp_sample *sample, struct query query)
{
    const struct rp_profile *profile = &session.export.profile;
    const struct rp_label *id = rp_profile_find_label(profile, sample->labels, RP_LABEL_THREAD_ID);
    if (query.thread && (!id || (uint64_t)id->number != query.thread->id))
        return false;
    if (query.key) {
        const struct rp_label *label = rp_profile_find_label(profile, sample->labels, query.key);
        if (!label || strcmp(rp_profile_string(profile, label->text), query.value) != 0)
            return false;
    }
    char text[4096] = "";
    for (uint32_t next = sample->stack; query.stack && next != 0;) {
        struct rp_stack stack = rp_profile_stack(profile, next);
        add_frame(text, sizeof text, rp_profile_location(profile, stack.location));
        next = stack.callers;
        rp_format_text(text, sizeof text, next ? " " : "");
    }
    return !query.stack || strcmp(text, query.stack) == 0;
}

int64_t session_sum(const char *type, struct query query)
{
    const struct rp_profile *profile = &session.export.profile;
    int index = rp_profile_find_type(profile, type);
    assert_true(index >= 0);
    int64_t sum = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        if (matches(&profile->samples.items[i], query))
            sum += rp_profile_values(profile, i)[index];
    return sum;
}

bool session_has_note(const char *words)
{
    size_t cursor = 0;
    for (const char *note; (note = rp_export_next_note(&session.export.profile, &cursor));)
        if (strstr(note, words))
            return true;
    return false;
}
