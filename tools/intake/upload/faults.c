#include "tools/intake/upload/faults.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/seconds.h"

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"

static bool parse_fault(struct rp_fault *fault)
{
    const char *name = fault->name, *colon = strchrnul(name, ':');
    if (*colon && !rp_seconds_parse(colon + 1, strlen(colon + 1), &fault->duration_ns))
        return false;
    if (strcmp(name, "reset") == 0) {
        fault->kind = RP_FAULT_RESET;
    } else if (strcmp(name, "lost") == 0) {
        fault->kind = RP_FAULT_LOST;
    } else if (strncmp(name, "delay:", strlen("delay:")) == 0) {
        fault->kind = RP_FAULT_DELAY;
    } else if (colon == name + 3 && strspn(name, DIGITS) == 3 && name[0] >= '3' && name[0] <= '5' &&
               fault->duration_ns % RP_SECOND == 0) {
        fault->kind = RP_FAULT_STATUS;
        fault->status = (unsigned)strtoul(name, NULL, 10);
    }
    return fault->kind != RP_FAULT_NONE;
}

static int parse_list(struct rp_faults *faults, const char *list, struct rp_error *error)
{
    while (*(list += strspn(list, SEPARATORS))) {
        if (faults->count == RP_MAX_FAULTS)
            return rp_fail(error, -EINVAL, "--faults takes at most %d faults", RP_MAX_FAULTS);
        struct rp_fault *fault = &faults->items[faults->count++];
        int length = (int)strcspn(list, SEPARATORS);
        if (snprintf(fault->name, sizeof fault->name, "%.*s", length, list) >=
                (int)sizeof fault->name ||
            !parse_fault(fault))
            return rp_fail(error, -EINVAL,
                           "--faults: '%.*s' is none of a status from 300 to 599, "
                           "STATUS:WHOLE_SECONDS, delay:SECONDS, reset and lost",
                           length, list);
        list += length;
    }
    return 0;
}

int rp_faults_parse(struct rp_faults *faults, const char *list, const char *percent,
                    const char *seed, struct rp_error *error)
{
    *faults = (struct rp_faults){.share = 1};
    int result = parse_list(faults, list ? list : "", error);
    if (result != 0)
        return result;
    if (faults->count == 0 && (list || percent || seed))
        return rp_fail(error, -EINVAL, "name the faults to inject, as in --faults 503,reset");
    char *end;
    if (percent) {
        faults->share = strtod(percent, &end) / 100;
        if (end == percent || end[*end == '%'] || !(faults->share >= 0 && faults->share <= 1))
            return rp_fail(error, -EINVAL,
                           "--fault-share takes a percentage from 0 to 100, not '%s'", percent);
    }
    if (seed) {
        errno = 0;
        faults->seed = strtoull(seed, NULL, 10);
        if (errno != 0 || seed[strspn(seed, DIGITS)])
            return rp_fail(error, -EINVAL, "--fault-seed takes a whole number below 2^64, not '%s'",
                           seed);
    }
    return 0;
}

struct rp_fault rp_faults_pick(const struct rp_faults *faults, uint64_t request_number)
{
    uint64_t state = rp_mix64(rp_mix64(faults->seed) + request_number);
    double draw = (double)(rp_random_next(&state) >> 11) * 0x1p-53;
    if (faults->count == 0 || draw >= faults->share)
        return (struct rp_fault){.kind = RP_FAULT_NONE};
    return faults->items[rp_random_next(&state) % faults->count];
}
