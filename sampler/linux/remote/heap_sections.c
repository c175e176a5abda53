#include "sampler/linux/remote/heap_sections.h"

#include <stdlib.h>
#include <zlib.h>

static void *allocate(size_t size)
{
    return calloc(size, 1);
}

static void release(void *bytes, size_t size)
{
    (void)size;
    free(bytes);
}

static bool inflate_all(const struct rp_section *section, const uint8_t *packed, size_t packed_size)
{
    uLongf size = section->size;
    return uncompress(section->bytes, &size, packed, packed_size) == Z_OK && size == section->size;
}

const struct rp_section_ops rp_heap_sections = {allocate, release, inflate_all};
