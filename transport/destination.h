/*
 * A destination is where uploads go, with the credentials that go with them. destination_options.h
 * and the protocols fill one before a service starts. The uploader's thread then has its own copy,
 * whose secrets it reloads.
 */
#ifndef RP_TRANSPORT_DESTINATION_H
#define RP_TRANSPORT_DESTINATION_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "transport/container.h"
#include "transport/protocol.h"
#include "transport/secrets.h"
#include "transport/trimmed.h"

/* Plain data: copy it freely. A zeroed one is no destination, and nothing is sent anywhere. */
struct rp_destination {
    bool configured;
    bool local;                /* loopback or a unix socket */
    bool takes_secrets;        /* local, encrypted, or the user has said so */
    bool has_default_protocol; /* neither a name nor a client token chose it */
    enum rp_protocol protocol;
    char label[256];       /* the address for people to read, without any secret */
    char url[2048];        /* may hold a password: never log it */
    char socket_path[108]; /* empty for TCP */
    char ca_file[PATH_MAX];
    int64_t timeout_ns, retry_delay_ns;
    struct rp_secret secrets[RP_SECRET_KINDS];
    struct rp_container container;
    char host_name[256];  /* of this machine, in printable ASCII; empty to withhold it */
    char quota_url[2048]; /* of Datadog's quota service, which gets the key too; or empty */
    bool quota_is_local;
};

bool rp_url_names_socket(struct rp_trimmed url);

/*
 * Checks the URL, appends `path`, and sets the destination's URL, socket and label. The protocol
 * must be set. `source` names the URL in messages.
 */
int rp_destination_set_url(struct rp_destination *destination, struct rp_trimmed url,
                           const char *path, const char *source, struct rp_error *error);

/* Fails when the secret would go to this destination unencrypted. */
int rp_destination_check_secret(const struct rp_destination *destination,
                                const struct rp_secret *secret, enum rp_secret_kind kind,
                                struct rp_error *error);

/* Reads again the secrets that came from files. One that cannot be used stays as it was. */
int rp_destination_reload(struct rp_destination *destination, struct rp_error *error);

/* From 1 to 65,536: enough to notice other settings, and too little to test a guess at a secret. */
int64_t rp_destination_fingerprint(const struct rp_destination *destination);

#endif
