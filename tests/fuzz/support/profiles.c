#include "tests/fuzz/support/profiles.h"

#include <string.h>

#include "base/text.h"
#include "tools/validate/validate.h"

__int128 exact_sum(const struct rp_profile *profile, int type_index)
{
    __int128 sum = 0;
    for (size_t i = 0; type_index >= 0 && i < profile->samples.count; i++)
        sum += rp_profile_values(profile, i)[type_index];
    return sum;
}

void require_round_trip(const struct rp_profile *profile)
{
    struct rp_buffer pprof = {0};
    struct rp_profile back = {0};
    REQUIRE(rp_profile_write(profile, &pprof, NULL) == 0);
    REQUIRE(rp_profile_parse(&back, pprof.data, pprof.size, NULL) == 0);
    REQUIRE(back.types.count == profile->types.count);
    REQUIRE(back.samples.count == profile->samples.count);
    REQUIRE(back.start_epoch_ns == profile->start_epoch_ns);
    REQUIRE(back.duration_ns == profile->duration_ns && back.period == profile->period);
    for (size_t i = 0; i < back.samples.count; i++)
        for (size_t type = 0; type < back.types.count; type++)
            REQUIRE(rp_profile_values(&back, i)[type] == rp_profile_values(profile, i)[type]);
    rp_profile_free(&back);
    rp_buffer_free(&pprof);
}

bool require_verdict(struct rp_bytes pprof, struct rp_bytes event, struct rp_bytes rum_events)
{
    struct rp_validation_input input = {pprof, event.size ? event : (struct rp_bytes){0},
                                        rum_events.size ? rum_events : (struct rp_bytes){0}};
    /* The same upload twice, and then as the next window, is a series. */
    struct rp_validation series[3] = {0};
    REQUIRE(rp_validate(&input, series, NULL) == 0);
    bool is_readable = series->is_readable;
    REQUIRE(is_readable || rp_findings_count(&series->findings, RP_SEVERITY_ERROR) > 0);
    series[1].window = series[2].window = series->window;
    series[2].window.sequence = rp_value_add(series->window.sequence, 1);
    REQUIRE(rp_validate_series(series, RP_COUNT(series)) == 0);
    for (struct rp_validation *one = series; one < series + RP_COUNT(series); one++) {
        for (size_t i = 0; i < one->findings.list.count; i++) {
            const char *message = one->findings.list.items[i].message;
            REQUIRE(message[0] && rp_text_is_utf8(message, strlen(message)));
        }
        json_t *findings = rp_findings_json(&one->findings);
        REQUIRE(findings);
        json_decref(findings);
        rp_validation_free(one);
    }
    return is_readable;
}
