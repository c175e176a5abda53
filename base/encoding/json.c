#include "base/encoding/json.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

struct reader {
    const char *text;
    size_t left;
    bool lacked_memory;
};

/*
 * When jansson cannot grow its buffer for a token, it drops a byte and goes on, and it clears errno
 * at each number. So it gets one byte at a time, and errno is checked before each.
 */
static size_t read_byte(void *buffer, size_t capacity, void *context)
{
    (void)capacity;
    struct reader *reader = context;
    reader->lacked_memory |= errno == ENOMEM;
    if (reader->left == 0 || reader->lacked_memory)
        return 0;
    *(char *)buffer = *reader->text++;
    reader->left--;
    return 1;
}

int rp_json_parse(const char *text, size_t size, json_t **value, json_error_t *problem)
{
    struct reader reader = {text, size, false};
    errno = 0;
    *value = json_load_callback(read_byte, &reader, 0, problem);
    if (!reader.lacked_memory && errno != ENOMEM)
        return *value ? 0 : -EBADMSG;
    json_decref(*value);
    *value = NULL;
    return -ENOMEM;
}

static int append(const char *bytes, size_t size, void *text)
{
    rp_buffer_append(text, bytes, size);
    return 0;
}

void rp_json_append(struct rp_buffer *out, const json_t *value, size_t flags)
{
    if (!value || json_dump_callback(value, append, out, flags) != 0)
        out->failed = true;
}

char *rp_json_format(const json_t *value, size_t flags)
{
    struct rp_buffer text = {0};
    rp_json_append(&text, value, flags);
    if (text.failed)
        rp_buffer_free(&text);
    return text.data;
}

json_t *rp_json_of_text(const char *text)
{
    struct rp_buffer valid = {0};
    rp_text_append_utf8(&valid, text, strlen(text));
    json_t *string = valid.failed ? NULL : json_string(valid.data);
    rp_buffer_free(&valid);
    return string;
}
