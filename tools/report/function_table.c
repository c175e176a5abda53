/* The table of functions as a whole: its memory, and the order of its last steps. */
#include <stdlib.h>

#include "tools/report/function_steps.h"

uint32_t rp_functions_take(struct rp_functions *functions, struct rp_buffer *text)
{
    uint32_t id = rp_profile_add_bytes(&functions->text, text->data, text->size);
    functions->text.failed |= text->failed;
    rp_buffer_free(text);
    return id;
}

uint32_t rp_functions_intern(struct rp_functions *functions, struct rp_intern_table *table,
                             const void *key, size_t size)
{
    uint32_t id = rp_intern_table_add(table, key, size);
    functions->text.failed |= id == 0;
    return id;
}

void *rp_functions_allocate(struct rp_functions *functions, size_t count, size_t size)
{
    void *block = calloc(count + 1, size);
    functions->text.failed |= block == NULL;
    return block;
}

bool rp_functions_settle(struct rp_functions *functions)
{
    if (!functions->text.failed)
        rp_functions_group(functions);
    if (!functions->text.failed)
        rp_functions_label(functions);
    return !functions->text.failed;
}

void rp_frames_free(struct rp_frames *frames)
{
    free(frames->sightings);
    free(frames->ends);
}

void rp_functions_free(struct rp_functions *functions)
{
    free(functions->sightings.items);
    free(functions->file_inputs.items);
    rp_intern_table_free(&functions->keys);
    rp_intern_table_free(&functions->files);
    rp_intern_table_free(&functions->shared_stems);
    rp_profile_free(&functions->text);
}
