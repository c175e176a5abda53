#include "exporter/symbolizer/rust_escapes.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LAST_CODE_POINT 0x10ffff

/* Returns the size of the escape at `text`, or 0. */
static size_t take_escape(const char *text, uint32_t *code_point)
{
    static const char *const named[] = {"@$SP$", "*$BP$", "&$RF$", "<$LT$",
                                        ">$GT$", "($LP$", ")$RP$", ",$C$"};
    for (size_t i = 0; i < RP_COUNT(named); i++) {
        *code_point = (uint8_t)named[i][0];
        const char *escape = &named[i][1];
        if (strncmp(text, escape, strlen(escape)) == 0)
            return strlen(escape);
    }
    size_t digits = strncmp(text, "$u", 2) == 0 ? strspn(text + 2, "0123456789abcdef") : 0;
    if (digits < 2 || digits > 6 || text[2 + digits] != '$')
        return 0;
    *code_point = (uint32_t)strtoul(text + 2, NULL, 16);
    return *code_point >= ' ' && *code_point <= LAST_CODE_POINT ? digits + 3 : 0;
}

static char *put_utf8(char *out, uint32_t code_point)
{
    int extra = code_point < 0x80 ? 0 : code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
    *out++ = (char)((extra ? 0xff80U >> extra : 0) | code_point >> 6 * extra);
    while (extra-- > 0)
        *out++ = (char)(0x80 | (code_point >> 6 * extra & 0x3f));
    return out;
}

/* No letter is longer than its escape. */
void rp_rust_finish_escapes(struct rp_buffer *name, size_t start)
{
    char *in = name->size > start ? strchr(name->data + start, '$') : NULL, *out = in;
    if (!in)
        return;
    while (*in) {
        uint32_t code_point;
        size_t size = take_escape(in, &code_point);
        if (size > 0) {
            out = put_utf8(out, code_point);
            in += size;
        } else if (strncmp(in, "..", 2) == 0) {
            out = put_utf8(put_utf8(out, ':'), ':');
            in += 2;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    name->size = (size_t)(out - name->data);
}
