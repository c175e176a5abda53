/*
 * Goes round many shapes of frame for good, with a system call in each, for step_oracle.c. Before
 * each shape it fills the stack below with stale frames, some of them that shape's own.
 */
#include <alloca.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
/* libc saves no frame pointer here, so its caller has to be unwound without one. */
#define ENTER_KERNEL() USE((long)getppid())

typedef void shape(void);

static volatile int choice, size = 200;
static jmp_buf way_out;
static void (*generated[5])(shape *);

static FRAME void leaf(void)
{
    ENTER_KERNEL();
}

static FRAME void litter(int depth, shape *last)
{
    depth > 0 ? litter(depth - 1, last) : last();
    USE(0);
}

static FRAME void with_buffer(void)
{
    char untouched[300];
    USE(untouched);
    ENTER_KERNEL();
    USE(untouched);
}

static FRAME void with_pages(void)
{
    char untouched[20000];
    USE(untouched);
    ENTER_KERNEL();
    USE(untouched);
}

static FRAME void with_alloca(void)
{
    char *untouched = alloca((size_t)size);
    USE(untouched);
    leaf();
    USE(untouched);
}

static FRAME void aligned(void)
{
    _Alignas(128) char untouched[128];
    USE(untouched);
    leaf();
    USE(untouched);
}

/* Not static, so that its arguments stay on the stack. */
void take_many(long, long, long, long, long, long, long, long, long);
FRAME void take_many(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
    ENTER_KERNEL();
    USE(a + b + c + d + e + f + g + h + i);
}

static FRAME void with_arguments(void)
{
    char untouched[100];
    USE(untouched);
    take_many(choice, choice, choice, choice, choice, choice, choice, choice, choice);
    USE(syscall(SYS_getppid, 1, 2, 3, 4, 5, 6, 7, 8));
    USE(untouched);
}

static FRAME void with_switch(void)
{
    char untouched[100];
    USE(untouched);
    switch (choice++ % 6) {
    case 0:
        with_buffer();
        break;
    case 1:
        return;
    case 2:
        aligned();
        break;
    case 3:
        with_alloca();
        break;
    case 4:
        with_arguments();
        break;
    default:
        ENTER_KERNEL();
    }
    USE(untouched);
}

static FRAME void recurse(int depth)
{
    char *untouched = alloca((size_t)size);
    USE(untouched);
    depth > 0 ? recurse(depth - 1) : leaf();
    USE(untouched);
}

static FRAME void with_recursion(void)
{
    recurse(2);
    USE(0);
}

static FRAME _Noreturn void never_returns(void)
{
    char untouched[100];
    USE(untouched);
    ENTER_KERNEL();
    _longjmp(way_out, 1);
}

static FRAME void with_no_return(void)
{
    if (_setjmp(way_out) == 0)
        never_returns();
}

/* As x264's: the stack pointer waits in a register or a slot, and helpers get any alignment. */
void in_register(void), in_slot(void);
__asm__(".text\n"
        "inner_helper: movd %xmm0, %esi; ret\n"
        "outer_helper: push %rcx; xor %ecx, %ecx; call inner_helper; pop %rcx\n"
        "call inner_helper; ret\n"
        "in_register: mov %rsp, %rcx; and $-32, %rsp; sub $96, %rsp\n"
        "call outer_helper; call inner_helper; mov %rcx, %rsp; ret\n"
        "in_slot: push %rbx; mov %rsp, %rax; and $-64, %rsp; sub $128, %rsp; mov %rax, 64(%rsp)\n"
        "xor %eax, %eax; mov $2, %ebx; 1: call outer_helper; dec %ebx; jnz 1b\n"
        "mov 64(%rsp), %rsp; pop %rbx; ret\n");

static FRAME void with_generated_code(void)
{
    generated[0](leaf);
    generated[1]((shape *)(void *)getppid);
    generated[2](NULL);
    USE(0);
}

static void generate(void)
{
    /*
     * Python's trampoline, a frame with a frame pointer and untouched locals, and one that calls a
     * function with V8's epilogue, which goes on after `pop %rbp` and pops an argument. The last
     * two call stubs as V8's: one jumps on through a register, and one makes its caller's frame.
     */
    static const char code[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3"
                               "\x55\x48\x89\xe5\x48\x83\xec\x70\xff\xd7\xc9\xc3"
                               "\x55\x48\x89\xe5\x57\xe8\x02\x00\x00\x00\x5d\xc3"
                               "\x55\x48\x89\xe5\x5d\x48\x83\xf9\x01\xc2\x08\x00"
                               "\x55\x48\x89\xe5\xe8\x02\x00\x00\x00\x5d\xc3"
                               "\x48\x8d\x05\x02\x00\x00\x00\xff\xe0\xc3"
                               "\xe8\x02\x00\x00\x00\x5d\xc3"
                               "\x90\x58\x55\x48\x89\xe5\xff\xe0";
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED ||
        mprotect(memcpy(page, code, sizeof code), 4096, PROT_READ | PROT_EXEC))
        abort();
    generated[0] = (void (*)(shape *))page;
    generated[1] = (void (*)(shape *))(page + 11);
    generated[2] = (void (*)(shape *))(page + 23);
    generated[3] = (void (*)(shape *))(page + 47);
    generated[4] = (void (*)(shape *))(page + 68);
}

static FRAME void run(shape *one)
{
    litter(choice++ % 7 + 4, one);
    one();
    USE(0);
}

static FRAME void run_all(void)
{
    static shape *const shapes[] = {with_buffer,    with_pages,  with_alloca,        aligned,
                                    with_arguments, with_switch, with_recursion,     with_no_return,
                                    in_register,    in_slot,     with_generated_code};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        run(shapes[i]);
}

int main(int argc, char **argv)
{
    generate();
    while (argc > 1 && strcmp(argv[1], "stubs") == 0) {
        generated[3](NULL);
        generated[4](NULL);
    }
    while (size > 0)
        run_all();
    return 0;
}
