#include "sampler/linux/remote/perf_source.h"

#include <errno.h>
#include <unistd.h>

#include "sampler/linux/remote/address_space.h"
#include "sampler/linux/remote/process_files.h"

#define START_UP_CPU_NS (2 * RP_MS) /* within which most stubs have said hello */
#define MAX_TOTAL (64 * RP_MIB)     /* the kernel sets root no limit */

static const char kernel_note[] =
    "perf may not sample the kernel, so system time is under [running: not sampled]. Allow it with "
    "`sysctl kernel.perf_event_paranoid=1`, or give rumprof CAP_PERFMON.";
static const char forbidden_note[] =
    "perf may not sample a process that has changed its user or made itself undumpable, so some "
    "CPU time has no stacks. Give rumprof CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE).";

static struct rp_identity identity_before;

static bool is_untimely(struct rp_observer *observer, int64_t cpu_ns)
{
    const struct rp_remote *remote = rp_remote_of(observer);
    bool may_say_hello = remote->choice == RP_SAMPLER_AUTO && !remote->has_said_hello;
    return remote->end_ns != 0 || (may_say_hello && cpu_ns < START_UP_CPU_NS);
}

static const char *refusal(struct rp_observer *observer)
{
    (void)observer;
    return rp_perf_refusal();
}

static const char *explain(struct rp_observer *observer, int error)
{
    (void)observer;
    return error == -EACCES ? forbidden_note : NULL;
}

static bool has_room(size_t total, size_t more)
{
    return total + more <= MAX_TOTAL;
}

/* A host's user has neither the observer's right to open an event, nor that to lock memory. */
static void take_rights(void)
{
    struct rp_identity own = identity_before = rp_identity_current();
    own.user = getuid();
    rp_identity_assume(&own);
}

/* A host's own spool must not get samples of a setuid program that it has started. */
static bool drop_rights(struct rp_observer *observer)
{
    bool acts_as_host = rp_identity_current().user != identity_before.user;
    rp_identity_assume(&identity_before);
    return !acts_as_host || rp_process_may_read(rp_remote_of(observer)->memory_folder, "mem");
}

static void note_mapping(struct rp_observer *observer)
{
    rp_address_space_note_change(rp_remote_of(observer)->space);
}

const struct rp_perf_ops rp_remote_perf_ops = {is_untimely, refusal,     explain,      has_room,
                                               take_rights, drop_rights, note_mapping, kernel_note};
