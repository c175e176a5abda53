/* Each copy has an ELF note that points at its flag, so others find it whatever is exported. */
#include "sdk/host/single_instance.h"

#include <stdatomic.h>

#include "base/linux/elf_note.h"

__attribute__((used)) _Atomic int32_t rp_copy_is_active;

RP_NOTE_DEFINE(RP_NOTE_ACTIVE_FLAG, rp_copy_is_active);
RP_NOTE_DEFINE(RP_NOTE_APP_IDENTITY, rp_app_identity_describe);
RP_NOTE_DEFINE(RP_NOTE_APP_OPTIONS, rp_app_options_visit);

static void check_copy(void *is_taken, uintptr_t target)
{
    _Atomic int32_t *flag = (_Atomic int32_t *)target;
    *(bool *)is_taken |= flag != &rp_copy_is_active && *flag;
}

bool rp_single_instance_is_taken(void)
{
    bool is_taken = false;
    rp_elf_note_visit(RP_NOTE_ACTIVE_FLAG, check_copy, &is_taken);
    return is_taken;
}

bool rp_single_instance_claim(void)
{
    if (!atomic_exchange(&rp_copy_is_active, 1) && rp_single_instance_is_taken())
        rp_copy_is_active = 0;
    return rp_copy_is_active;
}
