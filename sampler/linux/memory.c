#include "sampler/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "base/linux/syscall.h"
#include "base/macros.h"

#define SMALLEST_PAGE 4096

/* The kernel answers EFAULT when asked to write unmapped memory into a pipe. */
static size_t read_through_pipe(const int pipe[2], uint64_t address, char *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t part = RP_MIN(size - done, SMALLEST_PAGE - (address + done) % SMALLEST_PAGE);
        long written = rp_syscall(SYS_write, pipe[1], address + done, part);
        if (written <= 0 || rp_syscall(SYS_read, pipe[0], bytes + done, written) != written)
            break;
        done += (size_t)written;
    }
    return done;
}

size_t rp_memory_read(struct rp_memory *memory, uint64_t address, void *bytes, size_t size)
{
    if (memory->read)
        return memory->read(memory, address, bytes, size);
    if (!memory->piped) {
        struct iovec local = {bytes, size}, remote = {(void *)address, size};
        long got = rp_syscall(SYS_process_vm_readv, memory->task, &local, 1, &remote, 1, 0);
        if (got >= 0)
            return (size_t)got;
        if (got == -EFAULT || got == -ENOMEM || got == -ESRCH ||
            rp_syscall(SYS_pipe2, memory->pipe, O_CLOEXEC | O_NONBLOCK) != 0)
            return 0;
        memory->piped = true;
    }
    return read_through_pipe(memory->pipe, address, bytes, size);
}
