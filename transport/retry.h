/*
 * The retry policy: what to do after an attempt to upload, and when. The uploader's thread and
 * `rumprof send` apply it. These are plain functions of their inputs, so any thread may call them.
 */
#ifndef RP_TRANSPORT_RETRY_H
#define RP_TRANSPORT_RETRY_H

#include <stdint.h>

#include "base/clock.h"
#include "transport/protocol.h"

#define RP_RETRY_FIRST_DELAY_NS RP_SECOND
#define RP_RETRY_MAX_DELAY_NS (300 * RP_SECOND)
#define RP_RETRY_AFTER_MAX_NS (3600 * RP_SECOND)

/* How an attempt ended. */
struct rp_outcome {
    int status;            /* HTTP; 0 when there was no final answer */
    int curl_code;         /* counts only without a status */
    int proxy_status;      /* of a tunnel that the proxy refused, or 0 */
    int64_t retry_after_s; /* 0 when the answer gave none */
    char detail[256];      /* curl's explanation, or empty */
};

enum rp_action {
    RP_ACTION_DELETE,        /* delivered */
    RP_ACTION_SET_ASIDE,     /* this entry can never succeed */
    RP_ACTION_EXPIRE,        /* nor can this one, for its age */
    RP_ACTION_RETRY,         /* keep it; the entry itself may be the cause */
    RP_ACTION_AWAIT_NETWORK, /* keep it; no entry would do better now */
    RP_ACTION_AWAIT_FIX,     /* keep it; the user must correct something */
};

struct rp_verdict {
    enum rp_action action;
    const char *advice; /* for the user, or NULL */
};

/* A list of rules ends with a zeroed one. The first match counts, and no match means a retry. */
struct rp_retry_rule {
    int first, last; /* a range of HTTP statuses, or of curl's codes */
    enum rp_action action;
    const char *advice;
    int64_t older_than_ns; /* 0 for a profile of any age */
};

/* By curl's code, for an attempt that got no answer. The build's network.c defines them. */
extern const struct rp_retry_rule rp_network_retry_rules[];

#define RP_ONLY(code) code, code
#define RP_PROXY_ADVICE "check the proxy variables, and the password in them"
#define RP_URL_ADVICE "the endpoint must be the whole URL, with its path"

/* `age_ns` is the profile's. */
struct rp_verdict rp_retry_judge(const struct rp_outcome *outcome, enum rp_protocol protocol,
                                 int64_t age_ns);

/*
 * Reads Retry-After in either form; 0 when it is malformed or past. A date counts from the answer's
 * own Date where it has one, since our clock may be wrong.
 */
int64_t rp_retry_after_parse(const char *value, const char *date, int64_t now_epoch_s);

/* The wait that the intake asked for, within the limit. */
int64_t rp_retry_after_ns(const struct rp_outcome *outcome);

/* The wait after this many failures in a row: anywhere up to a ceiling that doubles each time. */
int64_t rp_retry_delay_ns(int64_t failures, int64_t first_ceiling_ns, uint64_t random);

/* What is left of a wait that was stored. However the clock has stepped, never more than all. */
int64_t rp_retry_remaining_ns(int64_t began_epoch_ns, int64_t length_ns, int64_t now_epoch_ns);

#endif
