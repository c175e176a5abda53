#include "transport/container.h"

#include <limits.h>
#include <regex.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/system.h"

/* The kernel's fixed inode for the first cgroup namespace. */
#define HOST_NAMESPACE_INODE 0xeffffffbU
#define HEX "[0123456789abcdef]"
/* Docker's and containerd's, an ECS task's, a UUID, and Cloud Foundry's. */
#define ID_PATTERN                                                                                 \
    "(" HEX "{64}|" HEX "{32}-[[:digit:]]+|" HEX "{8}([-_]" HEX "{4}){3}[-_]" HEX "{12}|" HEX      \
    "{8}(-" HEX "{4}){4})(\\.scope)? *$"

static void find_id(const char *cgroups, struct rp_container *container)
{
    regex_t pattern;
    if (regcomp(&pattern, ID_PATTERN, REG_EXTENDED | REG_NEWLINE) != 0)
        return;
    regmatch_t found[2];
    if (regexec(&pattern, cgroups, RP_COUNT(found), found, 0) == 0)
        snprintf(container->id, sizeof container->id, "%.*s",
                 (int)(found[1].rm_eo - found[1].rm_so), cgroups + found[1].rm_so);
    regfree(&pattern);
}

/* 0 when that controller has no line, or its folder cannot be seen. */
static uintmax_t cgroup_inode(const char *root, const char *cgroups, const char *controller)
{
    char marker[16], path[PATH_MAX];
    snprintf(marker, sizeof marker, ":%s:", controller);
    const char *line = strstr(cgroups, marker);
    if (!line)
        return 0;
    line += strlen(marker);
    snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s/%.*s", root, controller,
             (int)strcspn(line, "\n"), line);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* A private cgroup namespace hides the id, but the Agent also knows a cgroup by its inode. */
static void find_inode(const char *root, const char *cgroups, struct rp_container *container)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/thread-self/ns/cgroup", root);
    struct stat status;
    if (stat(path, &status) != 0 || status.st_ino == HOST_NAMESPACE_INODE)
        return;
    uintmax_t inode = cgroup_inode(root, cgroups, "memory");
    inode = inode ? inode : cgroup_inode(root, cgroups, "");
    if (inode)
        snprintf(container->entity_id, sizeof container->entity_id, "in-%ju", inode);
}

static void find_external_env(struct rp_container *container)
{
    const char *text = rp_system_variable("DD_EXTERNAL_ENV");
    size_t length = 0;
    for (; text && *text && length < sizeof container->external_env - 1; text++)
        if (*text >= ' ' && *text < 0x7f)
            container->external_env[length++] = *text;
}

void rp_container_identify(const char *root, struct rp_container *container)
{
    *container = (struct rp_container){0};
    find_external_env(container);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/thread-self/cgroup", root);
    struct rp_buffer cgroups = {0};
    if (rp_file_read(path, RP_MIB, &cgroups, NULL) == 0) {
        find_id(cgroups.data, container);
        if (container->id[0])
            snprintf(container->entity_id, sizeof container->entity_id, "ci-%s", container->id);
        else
            find_inode(root, cgroups.data, container);
    }
    rp_buffer_free(&cgroups);
}
