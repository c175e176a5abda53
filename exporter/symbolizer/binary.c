#include "exporter/symbolizer/binary.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void rp_binary_free(struct rp_binary *binary)
{
    if (binary->debug_info)
        binary->debug_info->close(binary->debug_info);
    rp_symbols_free(&binary->symbols);
    free(binary->functions.items);
    free(binary->layout.segments.items);
    rp_lazy_files_free(&binary->files);
    *binary = (struct rp_binary){0};
}

void rp_normalize_build_id(const char *text, char hex[RP_BUILD_ID_SIZE])
{
    size_t length = 0;
    for (; length + 1 < RP_BUILD_ID_SIZE && (isxdigit((unsigned char)*text) || *text == '-');
         text++)
        if (*text != '-')
            hex[length++] = (char)tolower((unsigned char)*text);
    hex[*text ? 0 : length] = '\0';
}

void rp_format_build_id(const void *bytes, ssize_t size, char hex[RP_BUILD_ID_SIZE])
{
    hex[0] = '\0';
    for (ssize_t i = 0; size <= RP_BUILD_ID_SIZE / 2 && i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
}

bool rp_debug_file_path(char path[PATH_MAX], const struct rp_debug_search *search,
                        const char *build_id)
{
    return strlen(build_id) > 2 && snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s.debug",
                                            search->root, build_id, build_id + 2) < PATH_MAX;
}
