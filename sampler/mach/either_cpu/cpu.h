/* Apple's builds compile one list of sources for several CPUs, so this picks that CPU's header. */
#ifdef __arm64__
#include "sampler/aarch64/cpu.h"
#else
#include "sampler/x86_64/cpu.h"
#endif
