#include "transport/trimmed.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/system.h"

#define BLANKS " \t\r\n"

struct rp_trimmed rp_trim(const char *text)
{
    text = text ? text + strspn(text, BLANKS) : "";
    size_t length = strnlen(text, INT_MAX);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    return (struct rp_trimmed){text, (int)length};
}

struct rp_trimmed rp_trim_or_getenv(const char *text, const char *variable)
{
    struct rp_trimmed value = rp_trim(text);
    return value.length > 0 ? value : rp_trim(rp_system_variable(variable));
}

bool rp_trimmed_is(struct rp_trimmed value, const char *text)
{
    return strlen(text) == (size_t)value.length &&
           strncasecmp(value.text, text, (size_t)value.length) == 0;
}
