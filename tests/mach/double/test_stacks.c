/* The walk through frames, and the images that name them. */
#include "base/format.h"
#include "tests/mach/double/session.h"

#define CALLERS FUNCTION(APP, 2), FUNCTION(APP, 1), FUNCTION(DYLD, 0)
#define WAITING_AT(...) world_spawn("", SCRIPT({WAITS, FOREVER, STACK_OF(__VA_ARGS__)}))
#define RUNNING_AT(...) world_spawn("", SCRIPT({RUNS, FOREVER, STACK_OF(__VA_ARGS__)}))
#define assert_always_at(thread, text)                                                             \
    assert_int_equal(wall_of(thread, .stack = (text)), session.duration_ns)

static void finds_the_caller_of_a_leaf_in_every_state(void **state)
{
    (void)state;
    const struct thread *leaves[] = {
        RUNNING_AT(FUNCTION(APP, 555) + AT_ENTRY, CALLERS),
        RUNNING_AT(FUNCTION(APP, 555) + AFTER_PUSH, CALLERS),
        RUNNING_AT(FUNCTION(APP, 555) + BEFORE_CALL, CALLERS),
        RUNNING_AT(FUNCTION(APP, 555) + RETURN_SITE, CALLERS),
        RUNNING_AT(FUNCTION(APP, 555) + AFTER_CALL, CALLERS),
        RUNNING_AT(FUNCTION(APP, 555) + AT_END, CALLERS),
    };
    struct thread *frameless = RUNNING_AT(FUNCTION(SYSTEM, 300) + AFTER_CALL, CALLERS);
    struct thread *stub = RUNNING_AT(FUNCTION(APP, FUNCTION_COUNT) + AFTER_CALL, CALLERS);
    struct thread *recursive = RUNNING_AT(FUNCTION(APP, 2) + AFTER_CALL, FUNCTION(APP, 2), CALLERS);
    session_profile(RP_SECOND);
    for (size_t i = 0; i < RP_COUNT(leaves); i++)
        assert_always_at(leaves[i], "app.555 app.2 app.1 dyld.0");
    assert_always_at(frameless, "kernel.300 app.2 app.1 dyld.0");
    assert_always_at(stub, "app.600 app.2 app.1 dyld.0");
    assert_always_at(recursive, "app.2 app.2 app.2 app.1 dyld.0");
}

static void takes_no_local_of_a_frameless_leaf_for_its_caller(void **state)
{
    (void)state;
    const struct thread *leaves[] = {
        RUNNING_AT(FUNCTION(SYSTEM, PUSHES) + BEFORE_CALL, CALLERS),
        RUNNING_AT(FUNCTION(SYSTEM, PUSHES_HIGH_REGISTER) + BEFORE_CALL, CALLERS),
        RUNNING_AT(FUNCTION(SYSTEM, HAS_LOCALS) + BEFORE_CALL, CALLERS),
        RUNNING_AT(FUNCTION(SYSTEM, HAS_MANY_LOCALS) + BEFORE_CALL, CALLERS),
    };
    struct thread *entering = RUNNING_AT(FUNCTION(SYSTEM, PUSHES) + AT_ENTRY, CALLERS);
    session_profile(RP_SECOND);
    for (size_t i = 0; i < RP_COUNT(leaves); i++) {
        char text[64] = "kernel.";
        rp_format_number(text, sizeof text, PUSHES + i, 1);
#ifdef __arm64__
        rp_format_text(text, sizeof text, " app.2");
#endif
        rp_format_text(text, sizeof text, " app.1 dyld.0");
        assert_always_at(leaves[i], text);
    }
    assert_always_at(entering, "kernel.400 app.2 app.1 dyld.0");
}

static void stops_at_a_damaged_frame(void **state)
{
    (void)state;
    const struct step *script =
        SCRIPT({WAITS, FOREVER, STACK_OF(FUNCTION(APP, 3) + AFTER_CALL, CALLERS)});
    const struct {
        size_t index;
        uint64_t word;
        const char *stack;
    } cases[] = {
        {0, OWN_FRAME, "app.3 app.2 [unknown caller]"},
        {0, 0x800000000, "app.3 app.2 [unknown caller]"},
        {0, 0x16f007ff1, "app.3 app.2 [unknown caller]"},
        {0, UINT64_MAX - 7, "app.3 app.2 [unknown caller]"},
        {1, 0x1234, "app.3 [unknown caller]"},
        {1, FUNCTION(APP, 9) + AFTER_CALL, "app.3 [unknown caller]"},
    };
    for (size_t i = 0; i < RP_COUNT(cases); i++) {
        struct thread *thread = world_spawn("", script);
        thread->damaged_index = cases[i].index;
        thread->damaged_word = cases[i].word;
    }
    struct thread *unused = WAITING_AT(0);
    session_profile(RP_SECOND);
    for (size_t i = 0; i < RP_COUNT(cases); i++)
        assert_always_at(&world.threads[i], cases[i].stack);
    assert_always_at(unused, "[blocked: stack unreadable]");
}

static void cuts_a_deep_stack(void **state)
{
    (void)state;
    uint64_t functions[301] = {FUNCTION(SYSTEM, 7) + IN_KERNEL};
    char text[4096] = "kernel.7";
    for (size_t i = 1; i < 300; i++) {
        functions[i] = FUNCTION(APP, i);
        if (i < 256) {
            rp_format_text(text, sizeof text, " app.");
            rp_format_number(text, sizeof text, i, 1);
        }
    }
    rp_format_text(text, sizeof text, " [truncated]");
    struct thread *thread = world_spawn("", SCRIPT({WAITS, FOREVER, functions}));
    session_profile(RP_SECOND);
    assert_always_at(thread, text);
}

static void walks_through_generated_code(void **state)
{
    (void)state;
    struct thread *thread = RUNNING_AT(FUNCTION(JIT, 1) + AFTER_CALL, FUNCTION(JIT, 2), CALLERS);
    session_profile(RP_SECOND);
    assert_always_at(thread, "[generated code] [generated code] app.2 app.1 dyld.0");
}

static void assert_mapping(size_t index, const char *path, uint64_t start, const char *uuid)
{
    const struct rp_profile *profile = &session.export.profile;
    assert_true(index < profile->mappings.count);
    const struct rp_mapping *mapping = &profile->mappings.items[index];
    assert_string_equal(rp_profile_string(profile, mapping->filename), path);
    assert_string_equal(rp_profile_string(profile, mapping->build_id), uuid);
    assert_int_equal(mapping->start, start);
    assert_int_equal(mapping->limit, start + TEXT_SIZE);
    assert_int_equal(mapping->file_offset, 0);
}

static void records_images_with_uuid_and_slide(void **state)
{
    (void)state;
    WAITING_AT(FUNCTION(SYSTEM, 599) + IN_KERNEL, FUNCTION(APP, 598), FUNCTION(APP, 40),
               FUNCTION(DYLD, 0));
    session_profile(RP_SECOND);
    assert_mapping(0, "/Applications/Shop.app/app", APP, "61626364-6566-6768-696A-6B6C6D6E6F70");
    assert_mapping(1, "/usr/lib/dyld", DYLD, "64656667-6869-6A6B-6C6D-6E6F70717273");
    assert_mapping(2, "/usr/lib/system/kernel", SYSTEM, "6B6C6D6E-6F70-7172-7374-75767778797A");
    /* Without its file, a frame is named by where its function starts in that file. */
    const char *names[] = {"kernel+0x180426700", "app+0x100026600", "app+0x100003800",
                           "dyld+0x1000"};
    const struct rp_profile *profile = &session.export.profile;
    struct rp_stack stack = {.callers = profile->samples.items[0].stack};
    for (size_t i = 0; i < RP_COUNT(names); i++) {
        stack = rp_profile_stack(profile, stack.callers);
        uint32_t function = rp_profile_location(profile, stack.location).lines[0].function;
        assert_string_equal(rp_profile_string(profile, rp_profile_function(profile, function).name),
                            names[i]);
    }
}

static void follows_a_plugin_that_is_replaced(void **state)
{
    (void)state;
    struct thread *thread = RUNNING_AT(FUNCTION(PLUGIN, 5) + AFTER_CALL, FUNCTION(DYLD, 0));
    const char *paths[] = {"/plugins/one", "/plugins/two", "/plugins/one"};
    session_start();
    for (size_t i = 0; i < RP_COUNT(paths); i++) {
        space_load(paths[i]);
        session_run(RP_SECOND);
    }
    session_finish();
    int64_t one_ns = wall_of(thread, .stack = "one.5 dyld.0");
    assert_near(one_ns, 2 * RP_SECOND, 100 * RP_MS);
    assert_int_equal(one_ns + wall_of(thread, .stack = "two.5 dyld.0"), session.duration_ns);
}

static void replace_plugin(void)
{
    space_load("/plugins/two");
    world.after_resume = NULL;
    world.threads[0].dies_ns = world.now_ns + RP_MS;
}

static void never_names_a_stack_after_a_later_plugin(void **state)
{
    (void)state;
    struct thread *thread =
        RUNNING_AT(FUNCTION(APP, 3) + AFTER_CALL, FUNCTION(PLUGIN, 5), FUNCTION(DYLD, 0));
    space_load("/plugins/one");
    session_start();
    session_run(RP_SECOND);
    world.after_resume = replace_plugin;
    session_run(RP_SECOND);
    session_finish();
    assert_int_equal(wall_of(thread, .stack = "app.3 two.5 dyld.0"), 0);
    assert_near(wall_of(thread, .stack = "app.3 [unloaded library]"), PERIOD_NS, PERIOD_NS / 5);
}

static void outlasts_a_list_that_dyld_is_changing(void **state)
{
    (void)state;
    struct thread *thread = RUNNING_AT(FUNCTION(PLUGIN, 5) + AFTER_CALL, CALLERS);
    space_load("/plugins/one");
    session_start();
    space_hide_list(true);
    session_run(RP_SECOND);
    space_hide_list(false);
    session_run(RP_SECOND);
    session_finish();
    assert_always_at(thread, "one.5 app.2 app.1 dyld.0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(finds_the_caller_of_a_leaf_in_every_state),
        session_test(takes_no_local_of_a_frameless_leaf_for_its_caller),
        session_test(stops_at_a_damaged_frame),
        session_test(cuts_a_deep_stack),
        session_test(walks_through_generated_code),
        session_test(records_images_with_uuid_and_slide),
        session_test(follows_a_plugin_that_is_replaced),
        session_test(never_names_a_stack_after_a_later_plugin),
        session_test(outlasts_a_list_that_dyld_is_changing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
