/* The pages, the entropy and the process id of base/sys.h. */
#include <mach/vm_inherit.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/darwin/call.h"
#include "base/macros.h"
#include "base/sys.h"

void *rp_sys_map_inherited(size_t size)
{
    long pages = RP_CALL(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0));
    return pages < 0 ? NULL : (void *)pages;
}

void *rp_sys_map_shared(size_t size)
{
    long pages = RP_CALL(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0));
    return pages < 0 ? NULL : (void *)pages;
}

void *rp_sys_map(size_t size)
{
    void *pages = rp_sys_map_inherited(size);
    if (pages)
        RP_CALL(minherit(pages, size, VM_INHERIT_NONE));
    return pages;
}

void *rp_sys_remap(void *pages, size_t size, size_t new_size)
{
    void *moved = rp_sys_map(new_size);
    if (moved && pages) {
        memcpy(moved, pages, RP_MIN(size, new_size));
        rp_sys_unmap(pages, size);
    }
    return moved;
}

void rp_sys_unmap(void *pages, size_t size)
{
    if (pages)
        RP_CALL(munmap(pages, size));
}

void rp_sys_discard(void *pages, size_t size)
{
    RP_CALL(madvise(pages, size, MADV_FREE));
}

/* Unlike getentropy, this is public on iOS too. It is seeded anew in a forked child. */
int rp_sys_entropy(void *bytes, size_t size)
{
    arc4random_buf(bytes, size);
    return 0;
}

uint32_t rp_sys_process_id(void)
{
    return (uint32_t)getpid();
}
