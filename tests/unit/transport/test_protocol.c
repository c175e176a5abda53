#include "transport/protocol.h"

#include <string.h>

#include "tests/unit/cmocka.h"
#include "transport/upload_state.h"

static void every_protocol_has_what_the_transport_needs(void **state)
{
    (void)state;
    for (enum rp_protocol protocol = 0; protocol < RP_PROTOCOL_COUNT; protocol++) {
        const struct rp_protocol_ops *ops = rp_protocol_ops(protocol);
        assert_true(ops->path && ops->find_address && ops->write_event && ops->write_body);
        assert_true(!ops->multipart != !ops->content_type);
        /* uploads.json would cut a longer name. */
        assert_true(strlen(rp_protocol_name(protocol)) <
                    sizeof(struct rp_upload_state){0}.protocol);
    }
}

static void help_and_messages_name_every_protocol(void **state)
{
    (void)state;
    struct rp_protocol_list list = rp_protocol_list(false);
    for (enum rp_protocol protocol = 0; protocol < RP_PROTOCOL_COUNT; protocol++) {
        assert_non_null(strstr(list.text, rp_protocol_name(protocol)));
        assert_non_null(strstr(RP_PROTOCOL_CHOICES, rp_protocol_name(protocol)));
    }
    assert_memory_equal(list.text, "datadog, rum", strlen("datadog, rum"));
    assert_non_null(strstr(list.text, " or "));
    assert_memory_equal(RP_PROTOCOL_CHOICES, "datadog|rum|", strlen("datadog|rum|"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_protocol_has_what_the_transport_needs),
        cmocka_unit_test(help_and_messages_name_every_protocol),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
