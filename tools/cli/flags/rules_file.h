/*
 * Checks the file of rules that an operator wrote, and renders the text that gets signed. `rumprof
 * flags sign` calls it on the main thread.
 */
#ifndef RP_TOOLS_CLI_FLAGS_RULES_FILE_H
#define RP_TOOLS_CLI_FLAGS_RULES_FILE_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/log.h"

/*
 * Appends the file as a plain XML plist, with `version` unless the file has its own. Hosts pass
 * over what they do not know, so here every such thing is logged, and gives false.
 */
bool rp_rules_render(const char *path, uint64_t version, struct rp_buffer *document,
                     const struct rp_logger *logger);

#endif
