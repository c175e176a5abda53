/* The kernel's numbers for futexes, so that the libraries build without Linux's own headers. */
#ifndef RP_BASE_LINUX_FUTEX_H
#define RP_BASE_LINUX_FUTEX_H

enum {
    RP_FUTEX_WAIT = 0,
    RP_FUTEX_WAKE = 1,
    RP_FUTEX_LOCK_PI = 6,
    RP_FUTEX_WAIT_BITSET = 9,
    RP_FUTEX_LOCK_PI2 = 13,
    RP_FUTEX_PRIVATE_FLAG = 128,
    RP_FUTEX_CMD_MASK = ~(RP_FUTEX_PRIVATE_FLAG | 256),
};

/* In a word that names its owner. */
#define RP_FUTEX_WAITERS 0x80000000
#define RP_FUTEX_TID_MASK 0x3fffffff

#endif
