#include "sdk/service/remote_options.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/seconds.h"
#include "transport/destination_options.h"
#include "transport/network.h"

#define DEFAULT_INTERVAL_NS (60 * RP_SECOND)
#define LEAST_INTERVAL_NS (100 * RP_MS)
#define MOST_INTERVAL_NS (86400 * RP_SECOND)

static int read_interval(const struct rp_options *options, int64_t *interval_ns,
                         struct rp_error *error)
{
    const char *text = options->values[RP_OPTION_FLAGS_INTERVAL];
    *interval_ns = DEFAULT_INTERVAL_NS;
    if (!text || (rp_seconds_parse(text, strcspn(text, "\r\n"), interval_ns) &&
                  *interval_ns >= LEAST_INTERVAL_NS && *interval_ns <= MOST_INTERVAL_NS))
        return 0;
    return rp_fail(error, -EINVAL, "%s takes seconds from 0.1 to 86400, not '%s'",
                   rp_option_source(options, RP_OPTION_FLAGS_INTERVAL), text);
}

int rp_remote_source_resolve(const struct rp_options *options, struct rp_remote_source *source,
                             struct rp_error *error)
{
    const char *const *values = options->values;
    const char *url_name = rp_option_source(options, RP_OPTION_FLAGS_URL);
    memset(source, 0, sizeof *source);
    /* An image may well carry the key's variable, and leave the URL to each deployment. */
    if (!values[RP_OPTION_FLAGS_URL] && values[RP_OPTION_FLAGS_KEY] &&
        !options->variables[RP_OPTION_FLAGS_KEY])
        return rp_fail(error, -EINVAL, "--flags-key needs --flags-url");
    int result = read_interval(options, &source->interval_ns, error);
    if (result == 0 && values[RP_OPTION_FLAGS_URL])
        result = rp_network_require(url_name, error);
    if (result != 0 || !values[RP_OPTION_FLAGS_URL])
        return result;
    if (!values[RP_OPTION_FLAGS_KEY])
        return rp_fail(error, -EINVAL,
                       "%s needs the public key that `rumprof flags keygen` made, in --flags-key "
                       "(RUMPROF_FLAGS_KEY)",
                       url_name);
    result = rp_path_make_absolute(source->key_file, values[RP_OPTION_FLAGS_KEY], error);
    if (result == 0)
        result = rp_public_keys_read(source->key_file, &source->keys, error);
    struct rp_destination_options wanted = {
        .endpoint = values[RP_OPTION_FLAGS_URL],
        .ca_file = values[RP_OPTION_CA_FILE],
        .plain_secrets = values[RP_OPTION_PLAIN_SECRETS],
    };
    return result != 0 ? result
                       : rp_destination_for_fetching(&wanted, url_name, &source->server, error);
}
