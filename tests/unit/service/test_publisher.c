#include <stdio.h>

#include "service/publisher.h"
#include "spool/consent.h"
#include "tests/unit/spool/temporary_spool.h"

/* Returns how many entries are in the outbox afterwards. */
static uint64_t publish(const char *spool, const char *source)
{
    struct rp_window window = {
        .begin = {1, 1, 1, 0, 1, 0, "R", "app", "", ""}, .session = {"", ""}, .duration_ns = 1};
    struct rp_service_options options = {.spool = spool};
    struct rp_publisher publisher = {.options = &options, .exporter = rp_exporter_create(NULL)};
    rp_spool_stats_open(&publisher.stats, &options);
    struct rp_window_id id = rp_window_id_of(&window);
    struct rp_origin origin = {source, &id, 1};
    assert_int_equal(rp_publish(&publisher, &window, 1, &origin, &(bool){false}, NULL), 0);
    rp_exporter_destroy(publisher.exporter);
    return rp_outbox_count_waiting(spool);
}

static void a_denial_during_an_export_takes_its_entry_too(void **state)
{
    (void)state;
    char spool[PATH_MAX], source[PATH_MAX];
    snprintf(spool, sizeof spool, "%s", spool_path("."));
    snprintf(source, sizeof source, "%s", spool_path("windows/x.window"));
    assert_int_equal(fclose(fopen(source, "w")), 0);
    assert_int_equal(publish(spool, source), 1);
    assert_int_equal(rp_consent_store(spool, RP_CONSENT_DENIED), 0);
    assert_int_equal(publish(spool, source), 0);

    rp_consent_purge(spool);
    assert_int_equal(rp_consent_store(spool, RP_CONSENT_GRANTED), 0);
    assert_int_equal(publish(spool, source), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spool_test(a_denial_during_an_export_takes_its_entry_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
