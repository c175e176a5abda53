#include "transport/protocol.h"

#include <stdio.h>

#define ROW(id, name) {#name, &rp_##name##_protocol},
static const struct {
    const char *name;
    const struct rp_protocol_ops *ops;
} protocols[] = {RP_PROTOCOLS(ROW)};

const struct rp_protocol_ops *rp_protocol_ops(enum rp_protocol protocol)
{
    return protocols[protocol].ops;
}

const char *rp_protocol_name(enum rp_protocol protocol)
{
    return protocols[protocol].name;
}

struct rp_protocol_list rp_protocol_list(bool only_multipart)
{
    const char *names[RP_PROTOCOL_COUNT];
    size_t count = 0, used = 0;
    for (size_t i = 0; i < RP_PROTOCOL_COUNT; i++)
        if (!only_multipart || protocols[i].ops->multipart)
            names[count++] = protocols[i].name;
    struct rp_protocol_list list = {""};
    for (size_t i = 0; i < count; i++) {
        const char *joint = i + 1 < count ? ", " : " or ";
        used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%s",
                                 i > 0 ? joint : "", names[i]);
    }
    return list;
}
