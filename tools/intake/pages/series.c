#include "tools/intake/pages/series.h"

#include <errno.h>
#include <stdlib.h>

#include "tools/intake/store/json_members.h"
#include "tools/intake/store/queries.h"
#include "tools/validate/validate.h"

static json_t *check_series(struct rp_database *database, int64_t id, struct rp_error *error)
{
    json_t *rows = rp_query_series(database, id, error), *findings = NULL;
    size_t count = json_array_size(rows), own = count;
    struct rp_validation *validations = rows ? calloc(count + 1, sizeof *validations) : NULL;
    for (size_t i = 0; validations && i < count; i++) {
        const json_t *row = json_array_get(rows, i);
        validations[i].is_readable =
            rp_validated_window_load(&validations[i].window, json_object_get(row, "series_window"));
        if (rp_member_number(row, "id", 0) == id)
            own = i;
    }
    if (validations && rp_validate_series(validations, count) == 0)
        findings = rp_findings_json(&validations[own].findings);
    for (size_t i = 0; validations && i < count; i++)
        rp_validation_free(&validations[i]);
    free(validations);
    json_decref(rows);
    return findings;
}

int rp_series_query_upload(struct rp_database *database, int64_t id, json_t **upload,
                           struct rp_error *error)
{
    int result = rp_query_upload(database, id, upload, error);
    if (result != 0)
        return result;
    json_t *findings = check_series(database, id, error);
    return json_object_set_new(*upload, "series_findings", findings) == 0 ? 0 : -EIO;
}
