/* Flags, counters and state: after a fault, a file holds all of the old or all of the new. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "flags/edit/edit.h"
#include "flags/remote.h"
#include "service/remote/update.h"
#include "spool/counters.h"
#include "spool/spool.h"
#include "tests/unit/faults/injector/sweep.h"
#include "tests/unit/properties/signing.h"
#include "tests/unit/spool/temporary_spool.h"
#include "tools/cli/flags/rewrite.h"
#include "transport/upload_state.h"

static int result;

static void write_defaults(void)
{
    static const char plist[] =
        "<plist><dict>\n<key>is_profiling_enabled</key><false/>\n"
        "<key>profiling_sampling_hz</key><integer>7</integer>\n</dict></plist>";
    spool_write("flags.plist", plist, strlen(plist));
}

static const struct rp_flag_changes changes = {
    .set = {.is_set = {[RP_FLAG_ENABLED] = true, [RP_FLAG_SAMPLING_HZ] = true},
            .values[RP_FLAG_SAMPLING_HZ] = 50}};

/* As `rumprof flags set` does. */
static void set_flags(void)
{
    struct rp_rewrite rewrite;
    struct rp_buffer edited = {0};
    result = rp_rewrite_begin(&rewrite, spool_path("flags.plist"), RP_MIB, NULL);
    if (result == 0)
        result = rp_flag_plist_edit(rewrite.contents.data, rewrite.contents.size, "it", &changes,
                                    &edited, NULL);
    if (result == 0)
        result = rp_rewrite_commit(&rewrite, &edited, NULL);
    rp_buffer_free(&edited);
    rp_rewrite_end(&rewrite);
}

static void replace_flags(void)
{
    result = rp_flag_plist_write(spool_path("flags.plist"), &changes.set, NULL);
}

static void check_flags(enum fault fault)
{
    struct rp_flag_layer layer = {0};
    assert_int_equal(rp_flag_plist_read(spool_path("flags.plist"), &layer, NULL, NULL), 0);
    assert_true(layer.is_set[RP_FLAG_ENABLED] && layer.values[RP_FLAG_ENABLED] == 0);
    double hz = layer.values[RP_FLAG_SAMPLING_HZ];
    assert_true(hz == 50 || (hz == 7 && result != 0));
    assert_true(result == 0 || (fault != FAULT_NONE && fault != FAULT_SHORT));
    assert_int_equal(spool_count("."), 5); /* its four folders, and no draft */
}

static void an_operator_sets_flags(void **state)
{
    (void)state;
    sweep_run(&(struct sweep){.prepare = write_defaults, .work = set_flags, .check = check_flags});
}

static void a_host_replaces_its_flags(void **state)
{
    (void)state;
    sweep_run(
        &(struct sweep){.prepare = write_defaults, .work = replace_flags, .check = check_flags});
}

static struct rp_remote_source source;
static struct rp_buffer documents[3];
static const char *reasons[2];

static void store_second_document(void)
{
    spool_write(RP_REMOTE_PLIST, documents[1].data, documents[1].size);
}

static void offer_first_and_third(void)
{
    uint64_t version;
    struct rp_error error;
    for (size_t i = 0; i < 2; i++) {
        reasons[i] = rp_remote_update(spool_root(), &source, &documents[2 * i], &version, &error);
        if (!reasons[0])
            return;
    }
}

static void check_documents(enum fault fault)
{
    assert_non_null(reasons[0]);
    assert_true(strcmp(reasons[0], "stale") == 0 || strcmp(reasons[0], "local") == 0);
    if (reasons[1]) {
        assert_int_not_equal(fault, FAULT_NONE);
        assert_string_equal(reasons[1], "local");
    }
    struct rp_flag_layer layer;
    assert_int_equal(rp_remote_read(spool_path(RP_REMOTE_PLIST), &(struct rp_remote_target){0},
                                    &layer, NULL, NULL),
                     0);
    assert_in_range(layer.version, reasons[1] ? 2 : 3, 3);
}

static void signed_flags_never_go_back(void **state)
{
    assert_int_equal(spool_create(state), 0);
    signing_make_keys(&source.keys);
    for (size_t i = 0; i < RP_COUNT(documents); i++) {
        rp_buffer_printf(&documents[i],
                         "<plist><dict><key>version</key><integer>%zu</integer></dict></plist>\n",
                         i + 1);
        signing_sign(&documents[i]);
    }
    assert_int_equal(spool_remove(state), 0);
    sweep_run(&(struct sweep){.prepare = store_second_document,
                              .work = offer_first_and_third,
                              .check = check_documents,
                              .library = "libmbedcrypto",
                              .step = 4001});
}

static void count_one_more(void)
{
    struct rp_counts counts = {.spool[RP_COUNTER_EXPORTED] = 1};
    result = rp_counters_add(spool_root(), &counts, NULL);
}

static void store_one_more(void)
{
    struct rp_upload_state state = {.counts.uploaded = 1, .last_error = "cannot upload: HTTP 503"};
    result = rp_upload_state_store(spool_root(), &state, NULL);
}

static int counted;

static void add_to_both(void)
{
    count_one_more();
    counted = result;
    store_one_more();
}

static void add_twice(void)
{
    add_to_both();
    add_to_both();
}

static void check_counts(enum fault fault)
{
    assert_true(fault != FAULT_NONE || (counted == 0 && result == 0));
    struct rp_ledger ledger;
    int spool = open(spool_root(), O_RDONLY | O_DIRECTORY);
    assert_int_equal(rp_ledger_peek(&ledger, spool), 0);
    close(spool);
    assert_int_equal(ledger.page.counts.spool[RP_COUNTER_EXPORTED], counted == 0 ? 3 : 2);
    struct rp_upload_state state;
    assert_int_equal(rp_upload_state_read(spool_root(), &state, NULL), 0);
    assert_int_equal(state.counts.uploaded, result == 0 ? 3 : 2);
    assert_string_equal(state.last_error, "cannot upload: HTTP 503");
}

static void counts_are_added_once_or_not_at_all(void **state)
{
    (void)state;
    sweep_run(&(struct sweep){.prepare = add_twice, .work = add_to_both, .check = check_counts});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sweep_test(an_operator_sets_flags),
        sweep_test(a_host_replaces_its_flags),
        sweep_test(signed_flags_never_go_back),
        sweep_test(counts_are_added_once_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
