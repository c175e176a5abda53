#include "sampler/linux/remote/identity.h"

#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/sys.h"

#define STATUS_SIZE 4096

static struct rp_identity own, current;
static bool is_known;

struct rp_identity rp_identity_current(void)
{
    if (!is_known) {
        own = (struct rp_identity){.user = geteuid(), .group = getegid()};
        int count = getgroups(RP_MAX_GROUPS, own.groups);
        own.group_count = count > 0 ? (size_t)count : 0;
        current = own;
        is_known = true;
    }
    return current;
}

/* The columns of ids in `status`. */
enum column { REAL = 0, FILE_SYSTEM = 3 };

static bool find_id(const char *status, const char *key, enum column column, unsigned *id)
{
    char *at = strstr(status, key);
    if (!at)
        return false;
    at += strlen(key);
    for (unsigned i = 0; i <= column; i++)
        *id = (unsigned)strtoul(at, &at, 10);
    return *at == '\n' || *at == '\t';
}

static bool read_identity(int process_folder, enum column column, struct rp_identity *identity)
{
    char status[STATUS_SIZE] = "";
    int fd = process_folder < 0 ? -1 : rp_sys_open(process_folder, "status", O_RDONLY);
    if (fd >= 0)
        rp_sys_read_at(fd, status, sizeof status - 1, 0);
    rp_sys_close(fd);

    struct rp_identity found = {0};
    char *at = strstr(status, "\nGroups:");
    if (!at || !find_id(status, "\nUid:", column, &found.user) ||
        !find_id(status, "\nGid:", column, &found.group))
        return false;
    at += strlen("\nGroups:");
    for (char *end; found.group_count < RP_MAX_GROUPS; at = end) {
        gid_t group = (gid_t)strtoul(at, &end, 10);
        if (end == at || *end != ' ')
            break;
        found.groups[found.group_count++] = group;
    }
    *identity = found;
    return true;
}

bool rp_identity_of_process(int process_folder, struct rp_identity *identity)
{
    return read_identity(process_folder, FILE_SYSTEM, identity);
}

bool rp_identity_of_caller(int process_folder, struct rp_identity *identity)
{
    return read_identity(process_folder, REAL, identity);
}

bool rp_identity_of_peer(int socket, struct rp_identity *identity, pid_t *process)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *process = peer.pid;
    *identity = (struct rp_identity){.user = peer.uid, .group = peer.gid};
    size = sizeof identity->groups;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, identity->groups, &size) == 0)
        identity->group_count = size / sizeof(gid_t);
    return true;
}

static bool is_same(const struct rp_identity *one, const struct rp_identity *other)
{
    return one->user == other->user && one->group == other->group &&
           one->group_count == other->group_count &&
           memcmp(one->groups, other->groups, one->group_count * sizeof(gid_t)) == 0;
}

/* The real and saved ids stay root's, so that user can neither signal nor trace this process. */
static bool become(const struct rp_identity *identity)
{
    return seteuid(0) == 0 && setgroups(identity->group_count, identity->groups) == 0 &&
           setegid(identity->group) == 0 && seteuid(identity->user) == 0;
}

bool rp_identity_assume(const struct rp_identity *identity)
{
    struct rp_identity before = rp_identity_current();
    if (identity->user == own.user)
        identity = &own;
    if (is_same(identity, &before))
        return true;
    if (own.user != 0)
        return false;
    if (!become(identity)) {
        become(&before);
        return false;
    }
    current = *identity;
    /* Each change clears this, and the exporter opens files through our descriptors in /proc. */
    if (identity == &own)
        prctl(PR_SET_DUMPABLE, 1);
    return true;
}
