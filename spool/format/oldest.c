#include "spool/format/oldest.h"

#include <stdbool.h>

static void merge_lightest_pair(struct rp_oldest *oldest)
{
    struct rp_oldest_group *groups = oldest->groups;
    uint64_t first = 0;
    for (uint64_t i = 1; i + 1 < oldest->count; i++)
        if (groups[i].bytes + groups[i + 1].bytes < groups[first].bytes + groups[first + 1].bytes)
            first = i;
    groups[first].last_ns = groups[first + 1].last_ns;
    groups[first].bytes += groups[first + 1].bytes;
    oldest->count--;
    for (uint64_t i = first + 1; i < oldest->count; i++)
        groups[i] = groups[i + 1];
}

static bool add_to_group(struct rp_oldest *oldest, int64_t time_ns, uint64_t bytes)
{
    for (uint64_t i = 0; i < oldest->count; i++) {
        if (oldest->groups[i].first_ns <= time_ns && time_ns <= oldest->groups[i].last_ns) {
            oldest->groups[i].bytes += bytes;
            return true;
        }
    }
    return false;
}

void rp_oldest_add(struct rp_oldest *oldest, int64_t time_ns, uint64_t bytes)
{
    if (add_to_group(oldest, time_ns, bytes))
        return;
    uint64_t at = oldest->count++;
    for (; at > 0 && oldest->groups[at - 1].last_ns > time_ns; at--)
        oldest->groups[at] = oldest->groups[at - 1];
    oldest->groups[at] = (struct rp_oldest_group){time_ns, time_ns, bytes};
    if (oldest->count == RP_OLDEST_GROUPS)
        merge_lightest_pair(oldest);
}

int64_t rp_oldest_cutoff_ns(const struct rp_oldest *oldest, uint64_t bytes, uint64_t slack)
{
    const struct rp_oldest_group *group = oldest->groups;
    for (; group + 1 < oldest->groups + oldest->count && group->bytes < bytes; group++)
        bytes -= group->bytes;
    return group->bytes <= bytes + slack ? group->last_ns : group->first_ns;
}
