/*
 * The status's section on this machine. It tries each mechanism that the sampler and the service
 * need, in this process. `rumprof status` calls it on its main thread.
 */
#ifndef RP_TOOLS_CLI_STATUS_MACHINE_SECTION_H
#define RP_TOOLS_CLI_STATUS_MACHINE_SECTION_H

#include <jansson.h>

json_t *rp_status_probe_machine(void);

#endif
