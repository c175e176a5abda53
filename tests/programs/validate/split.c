/* split FILE MAX_BYTES: cuts a profile as the service would, into part-N.pprof in this folder. */
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "exporter/exporter.h"

int main(int count, char **words)
{
    struct rp_buffer file = {0};
    struct rp_profile profile = {0};
    struct rp_error error = {"usage: split FILE MAX_BYTES"};
    rp_buffers parts = {0};
    bool done = count == 3 && rp_file_read(words[1], RP_PROFILE_MAX_SIZE, &file, &error) == 0 &&
                rp_profile_parse(&profile, file.data, file.size, &error) == 0 &&
                rp_export_encode(&profile, strtoul(words[2], NULL, 10), &parts, &error) == 0;
    for (size_t i = 0; done && i < parts.count; i++) {
        char name[32];
        snprintf(name, sizeof name, "part-%03zu.pprof", i);
        done = rp_file_replace(name, parts.items[i].data, parts.items[i].size, 0644, &error) == 0;
    }
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    rp_buffers_free(&parts);
    rp_profile_free(&profile);
    rp_buffer_free(&file);
    return !done;
}
