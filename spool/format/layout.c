#include "spool/format/layout.h"

#include <string.h>

#define TIME_DIGITS 19

bool rp_name_ends_with(const char *name, const char *suffix)
{
    size_t length = strlen(name), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(name + length - suffix_length, suffix) == 0;
}

bool rp_name_time(const char *name, int64_t *epoch_ns)
{
    uint64_t time = 0;
    for (int i = 0; i < TIME_DIGITS; i++) {
        if (name[i] < '0' || name[i] > '9')
            return false;
        time = time * 10 + (uint64_t)(name[i] - '0');
    }
    if (name[TIME_DIGITS] != '-' || time > INT64_MAX)
        return false;
    *epoch_ns = (int64_t)time;
    return true;
}
