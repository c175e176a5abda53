#include "base/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *rp_buffer_reserve(struct rp_buffer *buffer, size_t extra)
{
    if (buffer->failed || extra == SIZE_MAX ||
        !rp_array_grow(&buffer->data, &buffer->capacity, buffer->size, extra + 1, 1)) {
        buffer->failed = true;
        return NULL;
    }
    return buffer->data + buffer->size;
}

void rp_buffer_commit(struct rp_buffer *buffer, size_t written)
{
    buffer->size += written;
    buffer->data[buffer->size] = '\0';
}

void rp_buffer_append(struct rp_buffer *buffer, const void *bytes, size_t size)
{
    char *end = rp_buffer_reserve(buffer, size);
    if (!end)
        return;
    if (size > 0)
        memcpy(end, bytes, size);
    rp_buffer_commit(buffer, size);
}

void rp_buffer_printf(struct rp_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *end = rp_buffer_reserve(buffer, size < 0 ? SIZE_MAX : (size_t)size);
    if (!end)
        return;
    va_start(arguments, format);
    vsnprintf(end, (size_t)size + 1, format, arguments);
    va_end(arguments);
    rp_buffer_commit(buffer, (size_t)size);
}

void rp_buffer_free(struct rp_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct rp_buffer){0};
}

void rp_buffers_free(rp_buffers *buffers)
{
    for (size_t i = 0; i < buffers->count; i++)
        rp_buffer_free(&buffers->items[i]);
    free(buffers->items);
    *buffers = (rp_buffers){0};
}
