/*
 * Turns the user's options and the environment into a destination. sdk/service and the commands
 * that upload call it on their own thread, before any upload or fetch starts.
 */
#ifndef RP_TRANSPORT_DESTINATION_OPTIONS_H
#define RP_TRANSPORT_DESTINATION_OPTIONS_H

#include "transport/destination.h"

/* What the user said. NULL and "" both mean "not set". */
struct rp_destination_options {
    const char *endpoint;                         /* the whole URL, or unix:///PATH for a socket */
    const char *protocol;                         /* a name in RP_PROTOCOLS */
    const char *api_key;                          /* else DD_API_KEY */
    const char *client_token;                     /* else DD_CLIENT_TOKEN */
    const char *api_key_file, *client_token_file; /* each comes before its variable */
    const char *site;                             /* else DD_SITE */
    const char *ca_file;                          /* else RUMPROF_CA_FILE */
    const char *plain_secrets;  /* a boolean; else RUMPROF_ALLOW_UNENCRYPTED_SECRETS */
    const char *upload_timeout; /* seconds; else RUMPROF_UPLOAD_TIMEOUT */
    const char *retry_delay;    /* seconds; else RUMPROF_RETRY_DELAY */
    const char *quota_url;      /* else the site's quota service, unless there is an endpoint */
    const char *basic_auth;     /* else RUMPROF_BASIC_AUTH */
    const char *headers;        /* else RUMPROF_HEADERS */
    bool skips_datadog;         /* no DD_* variable is read */
    bool skips_own_secrets;     /* nor are the two above */
    bool names_host;            /* the profiles are this machine's, and its name may go with them */
};

/* `text`, or else the DD_* variable if these options allow it. */
struct rp_trimmed rp_datadog_setting(const struct rp_destination_options *options, const char *text,
                                     const char *variable);

/*
 * Fills the destination from the options, then from the environment: the variables above,
 * DD_TRACE_AGENT_URL, DD_AGENT_HOST, DD_TRACE_AGENT_PORT, DD_PROFILING_AGENTLESS and those of
 * secrets.h. Finding none is a success that leaves `configured` false. Touches no network.
 */
int rp_destination_resolve(const struct rp_destination_options *options,
                           struct rp_destination *destination, struct rp_error *error);

/* For an app's upload callback. Takes only the protocol and the retry delay. */
int rp_destination_for_callback(const struct rp_destination_options *options,
                                struct rp_destination *destination, struct rp_error *error);

/* A server of files, which gets no upload's secret. Takes the endpoint and the network options. */
int rp_destination_for_fetching(const struct rp_destination_options *options, const char *source,
                                struct rp_destination *destination, struct rp_error *error);

/* Where these options say to look for the client token. */
struct rp_secret_source rp_client_token_source(const struct rp_destination_options *options);

#endif
