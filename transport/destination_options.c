#include "transport/destination_options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/seconds.h"
#include "spool/files.h"
#include "transport/retry.h"

#define DEFAULT_TIMEOUT_NS (30 * RP_SECOND)
#define FETCH_TIMEOUT_NS (10 * RP_SECOND)
#define MAX_CA_FILE_SIZE (16 * RP_MIB)

static int choose_protocol(struct rp_destination *destination, struct rp_trimmed name,
                           bool has_client_token, struct rp_error *error)
{
    destination->protocol = has_client_token ? RP_PROTOCOL_RUM : RP_PROTOCOL_DATADOG;
    destination->has_default_protocol = name.length == 0 && !has_client_token;
    for (enum rp_protocol protocol = 0; protocol < RP_PROTOCOL_COUNT; protocol++) {
        if (rp_trimmed_is(name, rp_protocol_name(protocol))) {
            destination->protocol = protocol;
            return 0;
        }
    }
    if (name.length == 0)
        return 0;
    return rp_fail(error, -EINVAL, "'%.*s' is not a protocol: choose %s", name.length, name.text,
                   rp_protocol_list(false).text);
}

struct rp_trimmed rp_datadog_setting(const struct rp_destination_options *options, const char *text,
                                     const char *variable)
{
    return options->skips_datadog ? rp_trim(text) : rp_trim_or_getenv(text, variable);
}

struct rp_secret_source rp_client_token_source(const struct rp_destination_options *options)
{
    return (struct rp_secret_source){options->client_token, options->client_token_file,
                                     "DD_CLIENT_TOKEN", "--client-token-file",
                                     options->skips_datadog};
}

static int use_ca_file(struct rp_destination *destination, struct rp_trimmed name,
                       struct rp_error *error)
{
    if (name.length == 0)
        return 0;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", name.length, name.text);
    /* Absolute, since a host may change its folder. Links stay, since rotation repoints them. */
    int result = rp_path_make_absolute(destination->ca_file, path, NULL);
    struct rp_buffer file = {0};
    if (result == 0)
        result = rp_file_read(destination->ca_file, MAX_CA_FILE_SIZE, &file, NULL);
    if (result != 0)
        rp_error_set(error, "cannot read the CA file %s: %s", path, strerror(-result));
    else if (!strstr(file.data, "CERTIFICATE-----"))
        result =
            rp_fail(error, -EINVAL,
                    "the CA file %s holds no certificate: it must be PEM, in ASCII or UTF-8", path);
    else if (!rp_can_be_read_again(destination->ca_file))
        result =
            rp_fail(error, -EINVAL,
                    "the CA file %s must be a regular file with a name of its own, since it is "
                    "read for each connection",
                    path);
    rp_buffer_free(&file);
    return result;
}

static int read_seconds(const char *text, const char *variable, const char *option,
                        int64_t *value_ns, struct rp_error *error)
{
    struct rp_trimmed value = rp_trim_or_getenv(text, variable);
    if (value.length == 0 || (rp_seconds_parse(value.text, (size_t)value.length, value_ns) &&
                              *value_ns >= RP_MS && *value_ns <= RP_RETRY_MAX_DELAY_NS))
        return 0;
    return rp_fail(error, -EINVAL, "%s (%s) takes seconds from 0.001 to %d, not '%.*s'", option,
                   variable, (int)(RP_RETRY_MAX_DELAY_NS / RP_SECOND), value.length, value.text);
}

static int use_network_options(const struct rp_destination_options *options,
                               struct rp_destination *destination, struct rp_error *error)
{
    struct rp_trimmed plain =
        rp_trim_or_getenv(options->plain_secrets, "RUMPROF_ALLOW_UNENCRYPTED_SECRETS");
    destination->takes_secrets = rp_trimmed_is(plain, "true") || rp_trimmed_is(plain, "1");
    if (plain.length > 0 && !destination->takes_secrets && !rp_trimmed_is(plain, "false") &&
        !rp_trimmed_is(plain, "0"))
        return rp_fail(error, -EINVAL,
                       "--allow-unencrypted-secrets (RUMPROF_ALLOW_UNENCRYPTED_SECRETS) takes "
                       "true or false, not '%.*s'",
                       plain.length, plain.text);
    destination->timeout_ns = DEFAULT_TIMEOUT_NS;
    destination->retry_delay_ns = RP_RETRY_FIRST_DELAY_NS;
    int result = read_seconds(options->upload_timeout, "RUMPROF_UPLOAD_TIMEOUT", "--upload-timeout",
                              &destination->timeout_ns, error);
    if (result == 0)
        result = read_seconds(options->retry_delay, "RUMPROF_RETRY_DELAY", "--retry-delay",
                              &destination->retry_delay_ns, error);
    if (result == 0)
        result =
            use_ca_file(destination, rp_trim_or_getenv(options->ca_file, "RUMPROF_CA_FILE"), error);
    return result;
}

/* The kernel takes any bytes for a name, and JSON does not. */
static void name_host(const struct rp_destination_options *options,
                      struct rp_destination *destination)
{
    char *name = destination->host_name;
    if (!options->names_host || gethostname(name, sizeof destination->host_name - 1) != 0)
        name[0] = '\0';
    for (; *name; name++)
        if ((unsigned char)*name <= ' ' || (unsigned char)*name > '~')
            *name = '_';
}

/* Another backend's address, with no protocol named, is most likely a forgotten --protocol. */
static int check_for_other_backend(const struct rp_destination *destination, struct rp_error *error)
{
    for (enum rp_protocol protocol = 0; protocol < RP_PROTOCOL_COUNT; protocol++) {
        const struct rp_protocol_ops *ops = rp_protocol_ops(protocol);
        if (ops->backend && rp_name_ends_with(destination->label, ops->path))
            return rp_fail(error, -EINVAL,
                           "%s looks like %s's address: give --protocol %s, or name the protocol "
                           "that it does speak",
                           destination->label, ops->backend, rp_protocol_name(protocol));
    }
    return 0;
}

/* What only matters once there is an address. */
static int complete(const struct rp_destination_options *options,
                    struct rp_destination *destination, struct rp_error *error)
{
    if (rp_trim(options->protocol).length == 0 && !destination->socket_path[0] &&
        check_for_other_backend(destination, error) != 0)
        return -EINVAL;
    if (rp_trim(options->quota_url).length > 0 && !destination->quota_url[0])
        return rp_fail(error, -EINVAL, "a quota URL needs the rum protocol, not %s",
                       rp_protocol_name(destination->protocol));
    name_host(options, destination);
    struct rp_secret *secrets = destination->secrets;
    struct rp_secret_source source = {.text = options->basic_auth,
                                      .variable = RP_BASIC_AUTH_VARIABLE,
                                      .skips_variables = options->skips_own_secrets};
    int result =
        rp_secret_read(&secrets[RP_SECRET_BASIC_AUTH], RP_SECRET_BASIC_AUTH, source, error);
    source.text = options->headers;
    source.variable = RP_HEADERS_VARIABLE;
    if (result == 0)
        result = rp_secret_read(&secrets[RP_SECRET_HEADERS], RP_SECRET_HEADERS, source, error);
    for (enum rp_secret_kind kind = 0; result == 0 && kind < RP_SECRET_KINDS; kind++)
        result = rp_destination_check_secret(destination, &secrets[kind], kind, error);
    return result;
}

int rp_destination_resolve(const struct rp_destination_options *options,
                           struct rp_destination *destination, struct rp_error *error)
{
    memset(destination, 0, sizeof *destination);
    bool has_token = rp_secret_is_set(rp_client_token_source(options));
    int result = choose_protocol(destination, rp_trim(options->protocol), has_token, error);
    if (result == 0)
        result = use_network_options(options, destination, error);
    if (result == 0)
        result = rp_protocol_ops(destination->protocol)->find_address(options, destination, error);
    if (result == 0 && destination->url[0])
        result = complete(options, destination, error);
    if (result != 0)
        memset(destination, 0, sizeof *destination);
    destination->configured = destination->url[0] != '\0';
    return result;
}

int rp_destination_for_callback(const struct rp_destination_options *options,
                                struct rp_destination *destination, struct rp_error *error)
{
    *destination = (struct rp_destination){.label = "the app's uploader"};
    int result = choose_protocol(destination, rp_trim(options->protocol), true, error);
    if (result == 0 && !rp_protocol_ops(destination->protocol)->multipart)
        result = rp_fail(error, -EINVAL, "an upload callback takes the protocol %s",
                         rp_protocol_list(true).text);
    if (result == 0)
        result = use_network_options(options, destination, error);
    destination->configured = result == 0;
    return result;
}

int rp_destination_for_fetching(const struct rp_destination_options *options, const char *source,
                                struct rp_destination *destination, struct rp_error *error)
{
    memset(destination, 0, sizeof *destination);
    struct rp_trimmed url = rp_trim(options->endpoint);
    if (strncasecmp(url.text, "http://", 7) != 0 && strncasecmp(url.text, "https://", 8) != 0)
        return rp_fail(error, -EINVAL, "%s must begin with https:// or http://", source);
    int result = use_network_options(options, destination, error);
    if (result == 0)
        result = rp_destination_set_url(destination, url, "", source, error);
    destination->timeout_ns = FETCH_TIMEOUT_NS;
    destination->configured = result == 0;
    return result;
}
