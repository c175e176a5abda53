#include "tools/intake/upload/redaction.h"

#include <string.h>
#include <strings.h>

#define REDACTED "REDACTED"

/* Any name may hold a secret, so only those that are known not to keep their values. */
static const char *const plain_headers[] = {
    "Host",
    "User-Agent",
    "Accept",
    "Accept-Encoding",
    "Accept-Language",
    "Connection",
    "Content-Type",
    "Content-Encoding",
    "Via",
    "DD-EVP-ORIGIN",
    "DD-EVP-ORIGIN-VERSION",
    "DD-REQUEST-ID",
    "DD-IDEMPOTENCY-KEY",
    "Datadog-Container-ID",
    "Datadog-Entity-ID",
    "Datadog-External-Env",
    "X-Datadog-Additional-Tags",
    "X-Datadog-Container-Tags",
    "X-Scope-OrgID",
};

static const char *const plain_arguments[] = {
    "name",          "from",     "until",         "format",
    "spyName",       "units",    "sampleRate",    "aggregationType",
    "ddtags",        "ddsource", "dd-evp-origin", "dd-evp-origin-version",
    "dd-request-id",
};

static const char *const framing_headers[] = {"Content-Length", "Transfer-Encoding", "Expect"};

static bool is_among(const char *const *names, size_t count, const char *name, size_t length)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(names[i]) == length && strncasecmp(names[i], name, length) == 0)
            return true;
    return false;
}

static void append_target(struct rp_buffer *head, const char *target)
{
    const char *next = strchrnul(target, '?');
    rp_buffer_append(head, target, (size_t)(next - target));
    while (*next) {
        rp_buffer_append(head, next++, 1);
        size_t whole = strcspn(next, "&"), name = strcspn(next, "=&");
        if (whole == 0 || is_among(plain_arguments, RP_COUNT(plain_arguments), next, name))
            rp_buffer_printf(head, "%.*s", (int)whole, next);
        else
            rp_buffer_printf(head, "%.*s" REDACTED, name < whole ? (int)name + 1 : 0, next);
        next += whole;
    }
}

static enum MHD_Result append_header(void *head, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind;
    bool plain = is_among(plain_headers, RP_COUNT(plain_headers), name, strlen(name));
    if (!is_among(framing_headers, RP_COUNT(framing_headers), name, strlen(name)))
        rp_buffer_printf(head, "%s: %s\r\n", name, plain && value ? value : REDACTED);
    return MHD_YES;
}

void rp_redact_head(const struct rp_exchange *exchange, struct rp_buffer *head)
{
    rp_buffer_printf(head, "POST ");
    append_target(head, exchange->target);
    rp_buffer_printf(head, " HTTP/1.1\r\n");
    MHD_get_connection_values(exchange->mhd, MHD_HEADER_KIND, append_header, head);
    rp_buffer_printf(head, "Content-Length: %zu\r\n\r\n", exchange->body.size);
}
