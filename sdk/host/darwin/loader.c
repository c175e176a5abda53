#include "sdk/host/loader.h"

#include <dlfcn.h>
#include <string.h>

#include "base/system.h"

/* Looked up by name, since Mach-O binds even a weak import to the library that defines it. */
const struct rumprof_options *rp_loader_launch_options(void)
{
    const struct rumprof_options *(*ask)(void) = dlsym(RTLD_DEFAULT, "rumprof_launch_options");
    if (ask)
        return ask();
    dlerror();
    return NULL;
}

/* UIKit takes this back once the app has launched. */
bool rp_loader_is_prewarming(void)
{
    const char *value = rp_system_variable("ActivePrewarm");
    return value && strcmp(value, "1") == 0;
}

bool rp_loader_has_wrappers(void)
{
    return false;
}

void rp_loader_dismiss_stub(bool is_consent_denied)
{
    (void)is_consent_denied;
}
