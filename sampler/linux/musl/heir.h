/*
 * In musl the last thread of a list calls exit, and setuid reaches threads by the same list. So the
 * sampler's thread must stay in it, or it would keep the rights that the host drops. But it must
 * not be the last, since exit flushes the host's output, and it has none of the host's descriptors.
 *
 * It cannot be while an anchor lives: a thread that loaded this library, forked or started the
 * sampler. Most hosts never end that thread. When the last anchor does end, it leaves an heir, a
 * thread that has the host's descriptors, sleeps for as long as the sampler runs, and outlives it.
 */
#ifndef RP_SAMPLER_LINUX_MUSL_HEIR_H
#define RP_SAMPLER_LINUX_MUSL_HEIR_H

/* On the thread that loads the library. heir.c also has libc.h's calls for counting threads. */
void rp_heir_prepare(void);

#endif
