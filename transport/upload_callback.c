#include "transport/upload_callback.h"

int rp_upload_callback_invoke(const struct rp_upload_callback *callback, enum rp_protocol protocol,
                              const struct rp_entry *entry, struct rp_outcome *outcome,
                              struct rp_error *error)
{
    struct rp_wire_event event;
    int result = rp_event_translate(entry->event, protocol, &event, error);
    if (result != 0)
        return result;
    *outcome = callback->function(callback->context, entry, &event)
                   ? (struct rp_outcome){.status = 202}
                   : (struct rp_outcome){.status = 503, .detail = "it wants the profile later"};
    rp_wire_event_free(&event);
    return 0;
}
