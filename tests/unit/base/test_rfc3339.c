#include "base/encoding/rfc3339.h"

#include "base/clock.h"
#include "base/macros.h"
#include "tests/unit/cmocka.h"

#define EXAMPLE_NS (1778147697 * RP_SECOND)

static void reads_fractions_and_zones(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t epoch_ns;
    } cases[] = {
        {"2026-05-07T09:54:57Z", EXAMPLE_NS},
        {"2026-05-07T11:54:57.5+02:00", EXAMPLE_NS + 500 * RP_MS},
        {"2026-05-07T06:24:57-0330", EXAMPLE_NS},
        {"2026-05-07T09:54:57.1234567891Z", EXAMPLE_NS + 123456789},
        {"1970-01-01T00:00:00Z", 0},
        {"1969-12-31T23:00:00-01:00", 0},
        {"2016-12-31T23:59:60Z", 1483228800 * RP_SECOND},
    };
    for (size_t i = 0; i < RP_COUNT(cases); i++) {
        int64_t epoch_ns = -1;
        assert_true(rp_rfc3339_parse(cases[i].text, &epoch_ns));
        assert_int_equal(epoch_ns, cases[i].epoch_ns);
    }
}

static void refuses_what_is_no_time(void **state)
{
    (void)state;
    static const char *const cases[] = {
        NULL,
        "",
        "2026-05-07T09:54:57",
        "2026-05-07 09:54:57Z",
        "2026-05-07T09:54:57Z and more",
        "2026-05-07T09:54:57.Z",
        "2026-05-07T09:54:57.+02:00",
        "2026-02-30T00:00:00Z",
        "1969-12-31T23:59:59Z",
        "2263-01-01T00:00:00Z",
    };
    for (size_t i = 0; i < RP_COUNT(cases); i++) {
        int64_t epoch_ns = -1;
        assert_false(rp_rfc3339_parse(cases[i], &epoch_ns));
        assert_int_equal(epoch_ns, -1);
    }
}

static void cuts_the_fraction_without_rounding(void **state)
{
    (void)state;
    char text[RP_RFC3339_SIZE];
    rp_rfc3339_format(text, EXAMPLE_NS + 999999999, 0);
    assert_string_equal(text, "2026-05-07T09:54:57Z");
    rp_rfc3339_format(text, EXAMPLE_NS + 999999999, 3);
    assert_string_equal(text, "2026-05-07T09:54:57.999Z");
    rp_rfc3339_format(text, EXAMPLE_NS + 1, 9);
    assert_string_equal(text, "2026-05-07T09:54:57.000000001Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_fractions_and_zones),
        cmocka_unit_test(refuses_what_is_no_time),
        cmocka_unit_test(cuts_the_fraction_without_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
