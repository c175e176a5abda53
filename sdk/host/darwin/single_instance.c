#include "sdk/host/single_instance.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/darwin/images.h"
#include "sdk/settings/app_identity.h"
#include "sdk/settings/text_options.h"

/* Every release must keep this name, and the word's meaning: 0, or the active copy's mark. */
#define SECTION "__rumprof"

RP_IN_SECTION(SECTION) static _Atomic uintptr_t own_word;
static _Atomic uintptr_t *shared_word = &own_word;

static void introduce_copy(void)
{
    shared_word = rp_images_find_word(SECTION, (void *)&own_word);
    rp_copies_join(
        (const uintptr_t[]){(uintptr_t)rp_app_identity_describe, (uintptr_t)rp_app_options_visit});
}

__attribute__((constructor)) static void meet_other_copies(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, introduce_copy);
}

bool rp_single_instance_is_taken(void)
{
    meet_other_copies();
    uintptr_t active = *shared_word;
    return active != 0 && active != (uintptr_t)&own_word;
}

bool rp_single_instance_claim(void)
{
    meet_other_copies();
    uintptr_t active = 0, mark = (uintptr_t)&own_word;
    return atomic_compare_exchange_strong(shared_word, &active, mark) || active == mark;
}
