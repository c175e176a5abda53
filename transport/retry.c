#include "transport/retry.h"

#include "base/macros.h"
#include "transport/secrets.h"

#define LONGEST_WAIT_NS (RP_RETRY_AFTER_MAX_NS + RP_RETRY_MAX_DELAY_NS)

static const struct rp_retry_rule status_rules[] = {
    {200, 299, RP_ACTION_DELETE, .advice = NULL},
    {300, 399, RP_ACTION_AWAIT_FIX, .advice = "redirects are not followed, so give the final URL"},
    {RP_ONLY(400), RP_ACTION_SET_ASIDE, .advice = "the intake finds the upload malformed"},
    {RP_ONLY(401), RP_ACTION_AWAIT_FIX,
     .advice = "check DD_API_KEY, DD_CLIENT_TOKEN or " RP_BASIC_AUTH_VARIABLE},
    {RP_ONLY(403), RP_ACTION_AWAIT_FIX,
     .advice = "check DD_API_KEY or DD_CLIENT_TOKEN, and DD_SITE"},
    {404, 405, RP_ACTION_AWAIT_FIX, .advice = RP_URL_ADVICE},
    {RP_ONLY(407), RP_ACTION_AWAIT_FIX, .advice = RP_PROXY_ADVICE},
    {RP_ONLY(413), RP_ACTION_SET_ASIDE, .advice = "the intake finds the upload too large"},
    {RP_ONLY(415), RP_ACTION_AWAIT_FIX, .advice = "check that the intake speaks this --protocol"},
    {RP_ONLY(429), RP_ACTION_AWAIT_NETWORK, .advice = NULL},
    {0},
};

/* The intake has seen nothing, so no status of a proxy's says anything about the entry. */
static const struct rp_retry_rule proxy_rules[] = {
    {300, 499, RP_ACTION_AWAIT_FIX, .advice = RP_PROXY_ADVICE},
    {500, 999, RP_ACTION_AWAIT_NETWORK, .advice = "check that the proxy can reach the intake"},
    {0},
};

static const struct rp_retry_rule *find_rule(const struct rp_retry_rule *rules, int code,
                                             int64_t age_ns)
{
    for (const struct rp_retry_rule *rule = rules; rule && rule->last != 0; rule++)
        if (code >= rule->first && code <= rule->last &&
            (rule->older_than_ns == 0 || age_ns > rule->older_than_ns))
            return rule;
    return NULL;
}

struct rp_verdict rp_retry_judge(const struct rp_outcome *outcome, enum rp_protocol protocol,
                                 int64_t age_ns)
{
    const struct rp_retry_rule *rule;
    if (outcome->status != 0) {
        rule = find_rule(rp_protocol_ops(protocol)->retry_rules, outcome->status, age_ns);
        rule = rule ? rule : find_rule(status_rules, outcome->status, age_ns);
    } else if (outcome->proxy_status != 0) {
        rule = find_rule(proxy_rules, outcome->proxy_status, age_ns);
    } else {
        rule = find_rule(rp_network_retry_rules, outcome->curl_code, age_ns);
    }
    return rule ? (struct rp_verdict){rule->action, rule->advice}
                : (struct rp_verdict){RP_ACTION_RETRY, NULL};
}

int64_t rp_retry_after_ns(const struct rp_outcome *outcome)
{
    int64_t seconds = RP_MAX(outcome->retry_after_s, 0);
    return RP_MIN(seconds, RP_RETRY_AFTER_MAX_NS / RP_SECOND) * RP_SECOND;
}

int64_t rp_retry_delay_ns(int64_t failures, int64_t first_ceiling_ns, uint64_t random)
{
    int64_t ceiling_ns = first_ceiling_ns, least_ns = first_ceiling_ns / 10;
    for (int64_t i = 1; i < failures && ceiling_ns < RP_RETRY_MAX_DELAY_NS; i++)
        ceiling_ns = RP_MIN(2 * ceiling_ns, RP_RETRY_MAX_DELAY_NS);
    return least_ns + (int64_t)(random % (uint64_t)(ceiling_ns - least_ns + 1));
}

int64_t rp_retry_remaining_ns(int64_t began_epoch_ns, int64_t length_ns, int64_t now_epoch_ns)
{
    int64_t passed_ns = RP_MAX(now_epoch_ns - began_epoch_ns, 0);
    return RP_MAX(RP_MIN(length_ns, LONGEST_WAIT_NS) - passed_ns, 0);
}
