#include "tools/intake/store/saved_request.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "tools/inputs/compression.h"
#include "tools/intake/store/queries.h"

int rp_saved_request_load(struct rp_input *input, struct rp_database *database, int64_t id,
                          struct rp_error *error)
{
    char name[32];
    snprintf(name, sizeof name, "upload %" PRId64, id);
    int result = rp_query_request(database, id, &input->file, error);
    if (result != 0)
        return result;
    struct rp_bytes bytes = {input->file.data, input->file.size};
    return rp_input_parse(input, bytes, name, error) == 0 ? 0 : -EIO;
}

static int append_profile(const struct rp_input *input, struct rp_buffer *out,
                          struct rp_error *error)
{
    enum rp_compression compression = rp_compression_detect(input->stored);
    if (compression == RP_COMPRESSION_NONE || compression == RP_COMPRESSION_GZIP)
        rp_buffer_append(out, input->stored.data, input->stored.size);
    else
        rp_compress(RP_COMPRESSION_GZIP, input->pprof, out);
    return out->failed ? rp_fail(error, -ENOMEM, "out of memory") : 0;
}

int rp_saved_request_read_profile(struct rp_database *database, int64_t id, struct rp_buffer *out,
                                  struct rp_error *error)
{
    struct rp_input saved = {0};
    int result = rp_saved_request_load(&saved, database, id, error);
    if (result == 0)
        result = append_profile(&saved, out, error);
    rp_input_free(&saved);
    return result;
}
