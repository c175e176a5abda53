/* A library with what the hazard hosts use of glibc and musl lacks. It is for x86-64. */
#include <errno.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "include/execinfo.h"

void closefrom(int first);
bool throw_and_catch(int (*call)(void (*)(void)));

void closefrom(int first)
{
    if (syscall(SYS_close_range, first, ~0u, 0) != 0)
        abort();
}

/* libgcc's unwinder needs glibc too. Its hazard is the loader's lock, which this takes. */
static int add_frame(struct dl_phdr_info *module, size_t size, void *next)
{
    (void)size;
    *(*(void ***)next)++ = (void *)module->dlpi_addr;
    return 1;
}

int backtrace(void **frames, int capacity)
{
    for (void **next = frames; next < frames + capacity;)
        dl_iterate_phdr(add_frame, &next);
    return capacity;
}

static _Thread_local jmp_buf catcher;

static void throw(void)
{
    longjmp(catcher, 1);
}

/* For hazards/exceptions.cc, since Debian has no C++ library for musl. */
bool throw_and_catch(int (*call)(void (*)(void)))
{
    if (setjmp(catcher))
        return true;
    call(throw);
    return false;
}

/* The context is the stack pointer, in uc_flags. The other registers wait on that stack. */
__asm__(".text; .globl swapcontext; .type swapcontext, @function; swapcontext:"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi);"
        "resume: mov (%rsi), %rsp; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp;"
        "xor %eax, %eax; ret; .size swapcontext, . - swapcontext;"
        "begin_fibre: mov %r13, %rdi; call *%r12; mov %rbx, %rsi; jmp resume");
extern const char begin_fibre[] __attribute__((visibility("hidden")));

int getcontext(ucontext_t *context)
{
    *context = (ucontext_t){0};
    return 0;
}

void makecontext(ucontext_t *context, void (*function)(void), int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    uint64_t top = ((uint64_t)context->uc_stack.ss_sp + context->uc_stack.ss_size) & ~UINT64_C(15);
    uint64_t *saved = (uint64_t *)top - 7;
    saved[2] = count > 0 ? (uint64_t)va_arg(arguments, int) : 0;
    saved[3] = (uint64_t)function;
    saved[4] = (uint64_t)context->uc_link;
    saved[6] = (uint64_t)begin_fibre;
    context->uc_flags = (uint64_t)saved;
    va_end(arguments);
}

/* musl ignores .preinit_array. This library is loaded before the sampler, and runs it. */
__attribute__((constructor)) static void run_preinit_array(void)
{
    extern struct r_debug *loader __asm__("_dl_debug_addr");
    const struct link_map *program = loader->r_map;
    /* The kernel put the arguments below its random bytes. setenv may have moved `environ`. */
    char **argv = (char **)(getauxval(AT_RANDOM) & ~UINT64_C(7));
    while (*argv != program_invocation_name)
        argv--;
    for (const ElfW(Dyn) *entry = program->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_PREINIT_ARRAY)
            (*(void (**)(int, char **, char **))(program->l_addr + entry->d_un.d_ptr))(
                (int)(intptr_t)argv[-1], argv, environ);
}
