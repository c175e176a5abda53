#include "sdk/host/loader.h"

#include <stddef.h>

#include "base/linux/elf_note.h"

#pragma weak rumprof_launch_options
extern const char rumprof_preload_is_loaded __attribute__((weak, visibility("default")));

const struct rumprof_options *rp_loader_launch_options(void)
{
    return rumprof_launch_options ? rumprof_launch_options() : NULL;
}

bool rp_loader_is_prewarming(void)
{
    return false;
}

bool rp_loader_has_wrappers(void)
{
    return &rumprof_preload_is_loaded != NULL;
}

static void keep_target(void *found, uintptr_t target)
{
    *(uintptr_t *)found = target;
}

void rp_loader_dismiss_stub(bool is_consent_denied)
{
    uintptr_t dismiss = 0;
    rp_elf_note_visit(RP_NOTE_DISMISS_STUB, keep_target, &dismiss);
    if (dismiss)
        ((void (*)(bool))dismiss)(is_consent_denied);
}
