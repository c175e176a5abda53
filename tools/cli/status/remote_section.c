#include "tools/cli/status/remote_section.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "flags/remote.h"
#include "service/remote/remote_state.h"
#include "spool/spool.h"
#include "tools/cli/status/document.h"

/* Beyond the interval, for a fetch that takes its whole time limit. */
#define GRACE_NS (30 * RP_SECOND)

static json_t *describe_failure(const struct rp_remote_state *state)
{
    if (state->last_error_epoch_ns == 0)
        return json_null();
    return json_pack("{s:o, s:o, s:o}", "time", rp_status_instant(state->last_error_epoch_ns),
                     "reason", rp_cli_json_text(state->last_failure.reason), "message",
                     rp_cli_json_text(state->last_failure.error.message));
}

void rp_status_add_remote(json_t *status, const char *spool)
{
    struct rp_remote_state state;
    struct rp_error error;
    if (rp_remote_state_read(spool, &state, &error) != 0)
        rp_status_add_problem(status, error.message);
    /* What is wrong with the document is said with the settings. */
    char path[PATH_MAX];
    struct rp_flag_layer layer = {0};
    struct stat file = {0};
    rp_spool_join(path, spool, RP_REMOTE_PLIST);
    if (rp_remote_read(path, &(struct rp_remote_target){0}, &layer, NULL, NULL) == 0)
        stat(path, &file);
    int64_t tried_ns = RP_MAX(state.last_success_epoch_ns, state.last_error_epoch_ns);
    bool is_overdue = tried_ns > 0 && rp_epoch_ns() - tried_ns - GRACE_NS > state.interval_ns;
    json_object_set_new(
        status, "remote_flags",
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:I, s:b}", "version",
                  layer.version ? json_integer((json_int_t)layer.version) : json_null(), "stored",
                  rp_status_instant(file.st_mtime * RP_SECOND), "url", rp_cli_json_text(state.url),
                  "interval_seconds",
                  state.interval_ns ? json_real((double)state.interval_ns / RP_SECOND)
                                    : json_null(),
                  "last_success", rp_status_instant(state.last_success_epoch_ns), "last_error",
                  describe_failure(&state), "failures_in_a_row", (json_int_t)state.failures,
                  "overdue", is_overdue));
}
