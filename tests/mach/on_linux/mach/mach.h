/* The calls of sampler/mach/os.c, made of Linux's. A thread's port is its id. */
#ifndef RP_TESTS_MACH_ON_LINUX_MACH_H
#define RP_TESTS_MACH_ON_LINUX_MACH_H

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "tests/mach/on_linux/kernel.h"

typedef int kern_return_t, clock_res_t, thread_basic_info_data_t, *thread_info_t;
typedef unsigned thread_t, *thread_act_array_t, semaphore_t, mach_msg_type_number_t;
typedef uintptr_t vm_address_t;
typedef struct {
    unsigned tv_sec;
    clock_res_t tv_nsec;
} mach_timespec_t;

enum { KERN_SUCCESS, KERN_FAILURE, KERN_ABORTED, KERN_OPERATION_TIMED_OUT };
enum { MACH_PORT_NULL, SYNC_POLICY_FIFO, THREAD_BASIC_INFO, THREAD_BASIC_INFO_COUNT };

#define mach_task_self() 0
#define mach_thread_self() ((void)kernel.rights++, (thread_t)gettid())
#define mach_port_deallocate(task, port) ((void)(port), kernel.rights--)
#define vm_deallocate(task, address, size) (free((void *)(address)), kernel.rights--)
#define thread_info(port, flavor, info, count)                                                     \
    ((void)(info), (void)(count), tgkill(getpid(), (pid_t)(port), 0))
#define pthread_main_np() (gettid() == getpid())
#define pthread_threadid_np(thread, id) (*(id) = (uint64_t)gettid())
#define task_threads(task, threads, count) list_threads(threads, count)
#define semaphore_create(task, made, policy, value) make_semaphore(made)
#define semaphore_signal(name) sem_post(own_semaphore(name))

#define MAX_PORTS 64

static struct {
    sem_t semaphore;
    pid_t owner;
} semaphores[MAX_PORTS];

static inline kern_return_t list_threads(thread_act_array_t *threads, unsigned *count)
{
    DIR *tasks = opendir("/proc/self/task");
    *threads = calloc(MAX_PORTS, sizeof **threads);
    *count = 0;
    for (const struct dirent *task; (task = readdir(tasks));)
        *count += task->d_name[0] != '.';
    closedir(tasks);
    kernel.rights += (int)*count + 1;
    return KERN_SUCCESS;
}

static inline kern_return_t make_semaphore(semaphore_t *made)
{
    static _Atomic unsigned count;
    if (kernel.refuses_semaphores)
        return KERN_FAILURE;
    *made = ++count;
    semaphores[*made].owner = getpid();
    return sem_init(&semaphores[*made].semaphore, 0, 0);
}

/* In a child, a parent's name is no port, or someone else's. */
static inline sem_t *own_semaphore(semaphore_t name)
{
    if (semaphores[name].owner != getpid())
        abort();
    return &semaphores[name].semaphore;
}

static inline kern_return_t semaphore_timedwait(semaphore_t name, mach_timespec_t timeout)
{
    int64_t until_ns = rp_monotonic_ns() + timeout.tv_sec * RP_SECOND + timeout.tv_nsec;
    struct timespec until = {until_ns / RP_SECOND, until_ns % RP_SECOND};
    if (sem_clockwait(own_semaphore(name), CLOCK_MONOTONIC, &until) == 0)
        return KERN_SUCCESS;
    return errno == EINTR ? KERN_ABORTED : KERN_OPERATION_TIMED_OUT;
}

#endif
