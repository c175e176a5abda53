/* Calls that a second thread can break, or that put the spool out of reach. */
#include <grp.h>
#include <sched.h>
#include <unistd.h>

#include "sdk/preload/wrappers.h"

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x80
#endif

static const char new_user_note[] =
    "The process changed its privileges in a way that needed a new sampler thread. If no window "
    "follows, its new user cannot write to the spool.";

/* Returns the profiler if it has paused. */
static const struct rp_preload_interface *pause_if(bool is_needed)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    return profiler && is_needed && profiler->pause("") ? profiler : NULL;
}

static int finish(const struct rp_preload_interface *paused, int result)
{
    if (paused)
        paused->resume();
    return result;
}

RP_EXPORT int unshare(int flags)
{
    int needs_one_thread = CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;
    const struct rp_preload_interface *paused = pause_if(flags & needs_one_thread);
    return finish(paused, RP_NEXT(unshare)(flags));
}

RP_EXPORT int setns(int fd, int type)
{
    int needs_one_thread = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME;
    const struct rp_preload_interface *paused = pause_if(type == 0 || (type & needs_one_thread));
    return finish(paused, RP_NEXT(setns)(fd, type));
}

RP_EXPORT int chroot(const char *path)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    if (profiler)
        profiler->secure_files();
    return RP_NEXT(chroot)(path);
}

/*
 * glibc repeats these calls on every thread, and aborts when the results differ. While the
 * sampler's thread has the caller's privileges they cannot, and it keeps its open files, which
 * the new user may be unable to open again.
 */
static const struct rp_preload_interface *prepare_change_of_user(void)
{
    const struct rp_preload_interface *profiler = rp_profiler;
    if (!profiler)
        return NULL;
    profiler->secure_files();
    return !profiler->shares_privileges() && profiler->pause(new_user_note) ? profiler : NULL;
}

#define WRAP_CHANGE_OF_USER(name, parameters, ...)                                                 \
    RP_EXPORT int name parameters                                                                  \
    {                                                                                              \
        const struct rp_preload_interface *paused = prepare_change_of_user();                      \
        return finish(paused, RP_NEXT(name)(__VA_ARGS__));                                         \
    }

WRAP_CHANGE_OF_USER(setuid, (uid_t user), user)
WRAP_CHANGE_OF_USER(setgid, (gid_t group), group)
WRAP_CHANGE_OF_USER(seteuid, (uid_t user), user)
WRAP_CHANGE_OF_USER(setegid, (gid_t group), group)
WRAP_CHANGE_OF_USER(setreuid, (uid_t real, uid_t effective), real, effective)
WRAP_CHANGE_OF_USER(setregid, (gid_t real, gid_t effective), real, effective)
WRAP_CHANGE_OF_USER(setresuid, (uid_t real, uid_t effective, uid_t saved), real, effective, saved)
WRAP_CHANGE_OF_USER(setresgid, (gid_t real, gid_t effective, gid_t saved), real, effective, saved)
WRAP_CHANGE_OF_USER(setgroups, (size_t count, const gid_t *groups), count, groups)
WRAP_CHANGE_OF_USER(initgroups, (const char *user, gid_t group), user, group)
