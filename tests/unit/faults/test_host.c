/* A host enables the profiler and seals windows. Each arrives sound, or the host is told. */
#include <stdlib.h>
#include <string.h>

#include "rumprof.h"
#include "spool/consent.h"
#include "spool/files.h"
#include "spool/format/window.h"
#include "tests/unit/faults/injector/sweep.h"
#include "tests/unit/spool/temporary_spool.h"

#define PATIENCE_MS 30000

static enum rumprof_consent first_consent;
static size_t expected;
static int enabled;
static struct rumprof_status before, started, after;

static void profile(void)
{
    struct rumprof_options options = {sizeof options,
                                      .service = "shop",
                                      .tags = (const char *[]){"team:web", NULL},
                                      .spool = spool_root(),
                                      .defaults = spool_path("defaults.plist"),
                                      .sampling_hz = 1,
                                      .record_cpu_time = RUMPROF_SWITCH_ON};
    before.size = started.size = after.size = sizeof before;
    rumprof_get_status(&before);
    enabled = rumprof_enable(first_consent, &options);
    rumprof_get_status(&started);
    rumprof_set_label("queue", "images");
    rumprof_set_view("view-1", "Checkout");
    rumprof_flush(PATIENCE_MS);
    rumprof_set_consent(RUMPROF_CONSENT_GRANTED);
    rumprof_flush(PATIENCE_MS);
    rumprof_disable();
    rumprof_get_status(&after);
}

static void write_defaults(void)
{
    static const char plist[] = "<plist><dict><key>profiling_window_seconds</key><real>600</real>"
                                "</dict></plist>";
    spool_write("defaults.plist", plist, strlen(plist));
}

static bool has_tag(const struct rp_window *window, const char *tag)
{
    for (size_t i = 0; i < window->tags.count; i++)
        if (strcmp(window->tags.items[i], tag) == 0)
            return true;
    return false;
}

struct findings {
    size_t sealed, explained;
};

static void check_window(const char *name, struct findings *findings)
{
    char path[PATH_MAX];
    struct rp_window window;
    rp_spool_join(path, spool_path(RP_WINDOWS_FOLDER), name);
    assert_int_equal(rp_window_read(path, &window, NULL), 0);
    assert_false(window.damaged);
    assert_true(has_tag(&window, "service:shop") && has_tag(&window, "team:web"));
    bool is_explained = window.notes.count > 0 || window.losses[RP_LOSS_NO_MEMORY] > 0 ||
                        window.losses[RP_LOSS_THREAD_LIMIT] > 0;
    assert_true(window.threads.count == 1 || (window.threads.count == 0 && is_explained));
    findings->explained += is_explained;
    findings->sealed += window.seal != RP_SEAL_NONE;
    rp_window_free(&window);
}

/* Takes the windows away. */
static struct findings check_windows(void)
{
    struct findings findings = {0};
    rp_names names = {0};
    assert_int_equal(rp_spool_list(spool_path(RP_WINDOWS_FOLDER), &names, NULL), 0);
    for (size_t i = 0; i < names.count; i++)
        check_window(names.items[i], &findings);
    rp_names_free(&names);
    rp_consent_purge(spool_root());
    return findings;
}

static void check_host(enum fault fault)
{
    struct findings findings = check_windows();
    /* On a disk that stays full, windows cannot leave the folder of those that await consent. */
    if (fault != FAULT_FULL || first_consent == RUMPROF_CONSENT_GRANTED)
        assert_int_equal(findings.sealed, after.windows_sealed - before.windows_sealed);
    bool is_told = enabled < 0 || after.windows_lost > before.windows_lost || findings.explained;
    /* A plist that could not be read might hold a kill switch. */
    is_told |= started.state == RUMPROF_STATE_IDLE && strstr(started.flags_problem, "stays off");
    /* No window may say so before consent. */
    is_told |= fault == FAULT_MEMORY && first_consent == RUMPROF_CONSENT_PENDING &&
               strstr(after.note, "memory");
    assert_true(findings.sealed == expected || (fault != FAULT_NONE && is_told));

    profile();
    assert_int_equal(enabled, 0);
    assert_int_equal(check_windows().sealed, expected);
    assert_int_equal(rp_consent_load(spool_root()), RP_CONSENT_GRANTED);
}

static void with_consent(void **state)
{
    (void)state;
    first_consent = RUMPROF_CONSENT_GRANTED;
    expected = 3;
    sweep_run(&(struct sweep){.prepare = write_defaults, .work = profile, .check = check_host});
}

static void with_consent_that_comes_later(void **state)
{
    (void)state;
    first_consent = RUMPROF_CONSENT_PENDING;
    expected = 4; /* the grant ends one too */
    sweep_run(&(struct sweep){.prepare = write_defaults, .work = profile, .check = check_host});
}

int main(void)
{
    clear_environment();
    const struct CMUnitTest tests[] = {
        sweep_test(with_consent),
        sweep_test(with_consent_that_comes_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
