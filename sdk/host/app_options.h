/*
 * This keeps what the app has set with rumprof_set_option. Any of the app's threads may call it,
 * and the sampler's never does.
 */
#ifndef RP_SDK_HOST_APP_OPTIONS_H
#define RP_SDK_HOST_APP_OPTIONS_H

#include "flags/flags.h"
#include "sdk/settings/text_options.h"

/* The flag that the option with this name sets, or RP_FLAG_COUNT. */
enum rp_flag rp_app_option_flag(const char *key);

/* In a forked child, where another thread may have held the lock. */
void rp_app_options_forget_parent(void);

#endif
