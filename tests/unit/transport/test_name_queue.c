#include <stdio.h>
#include <sys/stat.h>

#include "tests/unit/spool/temporary_spool.h"
#include "transport/name_queue.h"

#define COUNT 3000U

static void a_round_gives_each_name_once_in_order_and_holds_few(void **state)
{
    (void)state;
    char text[32];
    for (unsigned i = 0; i < COUNT; i++) {
        snprintf(text, sizeof text, "outbox/%04u", i * 7 % COUNT);
        /* spool_write would wait for the disk each time. */
        assert_int_equal(mknod(spool_path(text), S_IFREG | 0600, 0), 0);
    }
    static const struct {
        const char *origin;
        unsigned first;
    } rounds[] = {{"", 0}, {"1499", 1500}, {"0000x", 1}, {"2999", 0}};
    struct rp_name_queue queue = {0};
    for (size_t round = 0; round < RP_COUNT(rounds); round++) {
        rp_name_queue_restart(&queue, rounds[round].origin);
        const char *name;
        for (unsigned i = 0; i < COUNT; i++) {
            assert_int_equal(rp_name_queue_next(&queue, spool_path("outbox"), &name, NULL), 1);
            snprintf(text, sizeof text, "%04u", (rounds[round].first + i) % COUNT);
            assert_string_equal(name, text);
            assert_in_range(queue.names.count, 1, 1024);
        }
        assert_int_equal(rp_name_queue_next(&queue, spool_path("outbox"), &name, NULL), 0);
    }
    rp_name_queue_restart(&queue, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spool_test(a_round_gives_each_name_once_in_order_and_holds_few),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
