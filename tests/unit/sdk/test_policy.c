#include "sdk/host/policy.h"

#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"

#define PICKED "00000000-0000-4000-8000-000000000011"     /* from 3% up */
#define NOT_PICKED "123e4567-e89b-42d3-a456-426614174000" /* below 90% */

static const struct rp_sampler_config config = {.spool = "/spool"};
static struct rp_policy_inputs now;
static struct rp_plan plan;

static int begin(void **state)
{
    (void)state;
    now = (struct rp_policy_inputs){.config = &config,
                                    .consent = RP_CONSENT_GRANTED,
                                    .is_enabled = true,
                                    .application_id = PICKED,
                                    .session_rate = 100};
    plan = (struct rp_plan){0};
    return rp_flag_set(&now.layers[RP_LAYER_APPLICATION], RP_FLAG_ENABLED, true, NULL);
}

static void set_session(const char *id)
{
    now.session_number += now.has_had_session;
    now.has_had_session = true;
    memcpy(now.session_id, id, strlen(id) + 1);
}

#define expect(second, wanted_purpose, wanted_window_action)                                       \
    do {                                                                                           \
        plan = rp_policy_decide(&now, &plan, (second)*RP_SECOND);                                  \
        assert_int_equal(plan.purpose, RP_PURPOSE_##wanted_purpose);                               \
        assert_int_equal(plan.window_action, RP_WINDOW_##wanted_window_action);                    \
    } while (0)

static void the_first_window_joins_a_picked_session(void **state)
{
    (void)state;
    expect(0, CONTINUOUS, KEEP);
    assert_true(rp_plan_is_held(&plan));
    set_session(PICKED);
    expect(1, CONTINUOUS, KEEP);
    assert_false(rp_plan_is_held(&plan));
    set_session("");
    expect(2, NONE, SEAL);
}

static void the_first_window_is_discarded_unless_a_session_wants_it(void **state)
{
    expect(0, CONTINUOUS, KEEP);
    set_session(NOT_PICKED);
    expect(1, NONE, DISCARD);
    begin(state);
    expect(0, CONTINUOUS, KEEP);
    assert_int_equal(plan.expiry_ns, 60 * RP_SECOND);
    expect(60, NONE, DISCARD);
}

static void outside_a_rum_app_everything_is_profiled(void **state)
{
    (void)state;
    now.application_id[0] = '\0';
    now.install_seed = 12345;
    expect(1000, CONTINUOUS, KEEP);
    assert_false(rp_plan_is_held(&plan));
}

static void a_launch_joins_any_session_and_ends_after_a_minute(void **state)
{
    (void)state;
    now.launch_until_ns = 60 * RP_SECOND;
    now.consent = RP_CONSENT_PENDING;
    expect(0, LAUNCH, KEEP);
    set_session(NOT_PICKED);
    now.consent = RP_CONSENT_GRANTED;
    rp_flag_set(&now.layers[RP_LAYER_APPLICATION], RP_FLAG_CPU_TIME, true, NULL);
    expect(59, LAUNCH, KEEP);
    assert_false(plan.records_cpu_time);
    assert_int_equal(plan.expiry_ns, 60 * RP_SECOND);
    expect(60, NONE, SEAL);
}

static void an_operation_is_profiled_at_its_own_rate_for_a_while(void **state)
{
    (void)state;
    set_session(NOT_PICKED);
    now.operations_until_ns = 5 * RP_SECOND;
    expect(0, NONE, KEEP);
    rp_flag_set(&now.layers[RP_LAYER_APPLICATION], RP_FLAG_OPERATION_RATE, 95, NULL);
    expect(0, OPERATION, KEEP);
    expect(5, NONE, SEAL);
}

static void every_change_seals_the_window_and_a_denial_discards_it(void **state)
{
    (void)state;
    set_session(PICKED);
    expect(0, CONTINUOUS, KEEP);
    set_session("f47ac10b-58cc-4372-a567-0e02b2c3d479");
    expect(0, CONTINUOUS, SEAL);
    rp_flag_set(&now.layers[RP_LAYER_HOST], RP_FLAG_CPU_TIME, true, NULL);
    expect(0, CONTINUOUS, SEAL);
    now.consent = RP_CONSENT_PENDING;
    expect(0, CONTINUOUS, SEAL);
    now.blockers = 1;
    expect(0, NONE, SEAL);
    assert_true(plan.pauses_uploads);
    now.blockers = 0;
    expect(0, CONTINUOUS, KEEP);
    now.consent = RP_CONSENT_DENIED;
    expect(0, NONE, DISCARD);
    assert_true(plan.purges);
}

static void the_hosts_kill_switch_beats_the_environment(void **state)
{
    (void)state;
    set_session(PICKED);
    rp_flag_set(&now.layers[RP_LAYER_ENVIRONMENT], RP_FLAG_ENABLED, true, NULL);
    rp_flag_set(&now.layers[RP_LAYER_HOST], RP_FLAG_ENABLED, false, NULL);
    expect(0, NONE, KEEP);
}

static void a_launch_takes_its_sessions_cohort_and_then_heeds_only_the_kill_switch(void **state)
{
    (void)state;
    struct rp_flag_layer *remote = &now.layers[RP_LAYER_REMOTE];
    now.launch_until_ns = 60 * RP_SECOND;
    now.install_id = "abcdef03-0000-4000-8000-000000000001"; /* outside a rollout of 50% */
    rp_flag_set(remote, RP_FLAG_CPU_TIME, true, NULL);
    rp_flag_set(remote, RP_FLAG_CPU_TIME_ROLLOUT, 50, NULL);
    remote->version = 1;
    expect(0, LAUNCH, KEEP);
    assert_string_equal(plan.cohort, "control");
    set_session("abcdef03-0000-4000-8000-000000000006");
    expect(1, LAUNCH, KEEP);
    rp_flag_set(remote, RP_FLAG_CPU_TIME_ROLLOUT, 1, NULL);
    remote->version = 2;
    expect(2, LAUNCH, KEEP);
    assert_true(plan.records_cpu_time && plan.flags_version == 1);
    rp_flag_set(remote, RP_FLAG_CPU_TIME, false, NULL);
    remote->version = 3;
    expect(3, LAUNCH, SEAL);
    assert_true(!plan.records_cpu_time && plan.flags_version == 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_first_window_joins_a_picked_session, begin),
        cmocka_unit_test_setup(the_first_window_is_discarded_unless_a_session_wants_it, begin),
        cmocka_unit_test_setup(outside_a_rum_app_everything_is_profiled, begin),
        cmocka_unit_test_setup(a_launch_joins_any_session_and_ends_after_a_minute, begin),
        cmocka_unit_test_setup(an_operation_is_profiled_at_its_own_rate_for_a_while, begin),
        cmocka_unit_test_setup(every_change_seals_the_window_and_a_denial_discards_it, begin),
        cmocka_unit_test_setup(the_hosts_kill_switch_beats_the_environment, begin),
        cmocka_unit_test_setup(
            a_launch_takes_its_sessions_cohort_and_then_heeds_only_the_kill_switch, begin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
