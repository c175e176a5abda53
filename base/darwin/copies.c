/* The copies form a list, because another thread may unload an image while dyld's is walked. */
#include "base/copies.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/darwin/images.h"

/* Every release must keep this name and this struct. The section's word points at the first. */
#define SECTION "__rumprof_list"

struct copy {
    struct copy *_Atomic next;
    uintptr_t count, functions[RP_COPY_FUNCTION_COUNT];
};

RP_IN_SECTION(SECTION) static struct copy *_Atomic own_word;
static struct copy *_Atomic *first;

static void find_list(void)
{
    rp_images_keep_own();
    first = rp_images_find_word(SECTION, (void *)&own_word);
}

__attribute__((constructor)) static void prepare_list(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_list);
}

void rp_copies_join(const uintptr_t functions[RP_COPY_FUNCTION_COUNT])
{
    static struct copy own = {.count = RP_COPY_FUNCTION_COUNT};
    prepare_list();
    memcpy(own.functions, functions, sizeof own.functions);
    struct copy *_Atomic *link = first;
    for (struct copy *taken = NULL; !atomic_compare_exchange_strong(link, &taken, &own);
         taken = NULL)
        link = &taken->next;
}

void rp_copies_visit(enum rp_copy_function function,
                     void (*visit)(void *context, uintptr_t address), void *context)
{
    prepare_list();
    for (const struct copy *copy = *first; copy; copy = copy->next)
        if (function < copy->count)
            visit(context, copy->functions[function]);
}
