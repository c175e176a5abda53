/* What Debian's archives of the service's libraries import from glibc, and musl lacks. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFINE(type, name, ...)                                                                    \
    type checked_##name(__VA_ARGS__) __asm__("__" #name "_chk");                                   \
    type checked_##name(__VA_ARGS__)

static size_t within(size_t size, size_t room)
{
    if (size > room)
        abort();
    return size;
}

DEFINE(void *, memcpy, void *to, const void *from, size_t size, size_t room)
{
    return memcpy(to, from, within(size, room));
}

DEFINE(void *, memset, void *to, int byte, size_t size, size_t room)
{
    return memset(to, byte, within(size, room));
}

DEFINE(char *, strncpy, char *to, const char *from, size_t size, size_t room)
{
    return strncpy(to, from, within(size, room));
}

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

DEFINE(int, vsnprintf, char *to, size_t size, int level, size_t room, const char *format,
       va_list values)
{
    (void)level;
    return vsnprintf(to, within(size, room), format, values);
}

DEFINE(int, snprintf, char *to, size_t size, int level, size_t room, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int length = checked_vsnprintf(to, size, level, room, format, values);
    va_end(values);
    return length;
}

DEFINE(int, printf, int level, const char *format, ...)
{
    (void)level;
    va_list values;
    va_start(values, format);
    int length = vprintf(format, values);
    va_end(values);
    return length;
}
