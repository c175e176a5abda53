#include "tools/viewer/page.h"

#include <errno.h>
#include <mbedtls/base64.h>
#include <string.h>

#include "transport/sha256.h"

/* Defines a string with the contents of a file that the Makefile made. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(rp_page_script, "viewer/main.js");
EMBED(rp_page_style, "viewer/main.css");
EMBED(rp_page_notices, "viewer/notices.txt");

struct digest {
    unsigned char base64[2 * RP_DIGEST_SIZE];
};

static struct digest digest_of(const char *text)
{
    uint8_t bytes[RP_DIGEST_SIZE];
    struct digest digest = {0};
    size_t length;
    rp_sha256(text, strlen(text), bytes);
    mbedtls_base64_encode(digest.base64, sizeof digest.base64, &length, bytes, sizeof bytes);
    return digest;
}

/* In JSON a "<" can only be in a string. Without one, no name can end the element that holds it. */
static void append_inert(struct rp_buffer *out, const char *json)
{
    for (const char *next; (next = strchr(json, '<')); json = next + 1) {
        rp_buffer_append(out, json, (size_t)(next - json));
        rp_buffer_printf(out, "\\u003c");
    }
    rp_buffer_append(out, json, strlen(json));
}

static int write_page(const char *json, struct rp_buffer *out, struct rp_error *error)
{
    struct digest script = digest_of(rp_page_script), style = digest_of(rp_page_style);
    rp_buffer_printf(out,
                     "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                     "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                     "script-src 'sha256-%s'; style-src 'sha256-%s'; connect-src '%s'; "
                     "img-src data:; base-uri 'none'; form-action 'none'\">\n"
                     "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                     "<link rel=\"icon\" href=\"data:,\">\n<title>rumprof</title>\n"
                     "<style>%s</style>\n</head>\n<body>\n"
                     "<noscript>This page needs JavaScript.</noscript>\n",
                     script.base64, style.base64, json ? "none" : "self", rp_page_style);
    if (json) {
        rp_buffer_printf(out, "<script type=\"application/json\" id=\"data\">");
        append_inert(out, json);
        rp_buffer_printf(out, "</script>\n");
    }
    rp_buffer_printf(out,
                     "<script type=\"text/plain\" id=\"notices\">%s</script>\n"
                     "<script>%s</script>\n</body>\n</html>\n",
                     rp_page_notices, rp_page_script);
    return out->failed ? rp_fail(error, -ENOMEM, "out of memory while writing the page") : 0;
}

int rp_page_write(struct rp_page_data *data, struct rp_buffer *out, struct rp_error *error)
{
    struct rp_buffer json = {0};
    int result = data ? rp_page_data_write(data, &json, error) : 0;
    if (result == 0)
        result = write_page(json.data, out, error);
    rp_buffer_free(&json);
    return result;
}
