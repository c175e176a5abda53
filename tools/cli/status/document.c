#include "tools/cli/status/document.h"

#include "base/encoding/rfc3339.h"

json_t *rp_status_instant(int64_t epoch_ns)
{
    if (epoch_ns <= 0)
        return json_null();
    char text[RP_RFC3339_SIZE];
    rp_rfc3339_format(text, epoch_ns, 0);
    return json_string(text);
}

void rp_status_add_problem(json_t *status, const char *message)
{
    json_array_append_new(json_object_get(status, "problems"), rp_cli_json_text(message));
}
