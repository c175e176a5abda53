#include "transport/datadog/site.h"

#include <errno.h>
#include <stdio.h>

#define DEFAULT_SITE "datadoghq.com"

static const struct site {
    const char *domain, *short_name, *rum_host;
} sites[] = {
    {"datadoghq.com", "us1", "browser-intake-datadoghq.com"},
    {"us3.datadoghq.com", "us3", "browser-intake-us3-datadoghq.com"},
    {"us5.datadoghq.com", "us5", "browser-intake-us5-datadoghq.com"},
    {"datadoghq.eu", "eu1", "browser-intake-datadoghq.eu"},
    {"ap1.datadoghq.com", "ap1", "browser-intake-ap1-datadoghq.com"},
    {"ap2.datadoghq.com", "ap2", "browser-intake-ap2-datadoghq.com"},
    {"uk1.datadoghq.com", "uk1", "browser-intake-uk1-datadoghq.com"},
    {"ddog-gov.com", "us1_fed", "browser-intake-ddog-gov.com"},
    {"us2.ddog-gov.com", "us2_fed", "browser-intake-us2-ddog-gov.com"},
};

int rp_site_set_url(struct rp_destination *destination, struct rp_trimmed name,
                    enum rp_site_intake intake, struct rp_error *error)
{
    name = name.length > 0 ? name : rp_trim(DEFAULT_SITE);
    for (const struct site *site = sites; site < sites + RP_COUNT(sites); site++) {
        if (!rp_trimmed_is(name, site->domain) && !rp_trimmed_is(name, site->short_name))
            continue;
        if (intake == RP_SITE_RUM && !destination->quota_url[0])
            snprintf(destination->quota_url, sizeof destination->quota_url,
                     "https://quota.%s/api/v2/profiling/quota", site->rum_host);
        char url[128];
        if (intake == RP_SITE_RUM)
            snprintf(url, sizeof url, "https://%s", site->rum_host);
        else
            snprintf(url, sizeof url, "https://intake.profile.%s", site->domain);
        return rp_destination_set_url(destination, rp_trim(url), RP_SITE_PATH, "DD_SITE", error);
    }
    return rp_fail(error, -EINVAL,
                   "DD_SITE is '%.*s', which is not a known site such as datadoghq.com or "
                   "datadoghq.eu: for any other, give the whole URL as the endpoint",
                   name.length, name.text);
}
