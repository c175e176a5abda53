/* The preload library's pthread_create knows the sampler's thread by this start routine. */
#ifndef RP_SAMPLER_LINUX_OWN_THREAD_H
#define RP_SAMPLER_LINUX_OWN_THREAD_H

void *rp_own_thread_main(void *unused);

#endif
