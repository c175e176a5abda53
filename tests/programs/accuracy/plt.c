/* Spins inside a PLT stub, by pointing the stub's slot at the stub. Link it with -z lazy. */
#include <stdatomic.h>

#include "work.h"

static FRAME void *call_through_stub(void *unused)
{
    name_thread("stub");
    REQUIRE(getppid() >= 0);
    return unused;
}

#ifdef __aarch64__
static _Atomic uintptr_t *find_slot(uintptr_t *stub_address)
{
    /* The linker points this branch, which is never taken, at the stub. */
    const uint32_t *branch;
    __asm__("adr %0, 1f; b 2f; 1: b getppid; 2:" : "=r"(branch));
    const uint32_t *code = branch + (int32_t)(*branch << 6) / 64;
    *stub_address = (uintptr_t)code;
    code += *code >> 24 == 0xd5; /* bti */
    intptr_t pages = (intptr_t)((int32_t)(code[0] >> 5 << 13) / 8192) * 4 + (code[0] >> 29 & 3);
    return (_Atomic uintptr_t *)(((uintptr_t)code / 4096 + pages) * 4096) + (code[1] >> 10 & 0xfff);
}
#else
static _Atomic uintptr_t *find_slot(uintptr_t *stub_address)
{
    const unsigned char *stub;
    __asm__("lea getppid@PLT(%%rip), %0" : "=r"(stub));
    const unsigned char *jump = memmem(stub, 16, "\xff\x25", 2);
    REQUIRE(jump != NULL);
    int32_t distance;
    memcpy(&distance, jump + 2, sizeof distance);
    *stub_address = (uintptr_t)stub;
    return (_Atomic uintptr_t *)((uintptr_t)jump + 6 + distance);
}
#endif

int main(void)
{
    uintptr_t stub;
    _Atomic uintptr_t *slot = find_slot(&stub);
    uintptr_t target = atomic_exchange(slot, stub);
    pthread_t thread = start_thread_at(call_through_stub, NULL);
    clockid_t clock;
    REQUIRE(pthread_getcpuclockid(thread, &clock) == 0);
    while (read_clock(clock) < 400 * MS)
        nap(5 * MS);
    *slot = target;
    pthread_join(thread, NULL);
    puts("done");
    return 0;
}
