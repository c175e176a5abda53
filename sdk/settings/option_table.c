/* This is a file of its own, so that the linker can leave its texts out of the libraries. */
#include "sdk/settings/options.h"

#include <stddef.h>

#define INFO(id, name, ...) {name, __VA_ARGS__},
const struct rp_option_info rp_option_table[RP_OPTION_COUNT] = {RP_OPTIONS(INFO)};
