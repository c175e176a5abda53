#include "sdk/stub/hello.h"

#include <linux/capability.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

#include "base/format.h"
#include "base/random.h"
#include "sampler/linux/procfs.h"

/* Shells and launchers change these, which matter only where no other setting names a path. */
#define FOLDER_COUNT 5
static const char setting_names[][24] = {"HOME",
                                         "TMPDIR",
                                         "XDG_CONFIG_HOME",
                                         "XDG_STATE_HOME",
                                         "STATE_DIRECTORY",
                                         "RUMPROF_CPU_TIME",
                                         "RUMPROF_WINDOW",
                                         "RUMPROF_HZ",
                                         "RUMPROF_SPOOL",
                                         "RUMPROF_SPOOL_SIZE",
                                         "RUMPROF_SPOOL_AGE",
                                         "RUMPROF_DEFAULTS",
                                         "RUMPROF_SERVICE",
                                         "RUMPROF_ENV",
                                         "RUMPROF_APP_VERSION",
                                         "RUMPROF_TAGS",
                                         "RUMPROF_APPLICATION_ID",
                                         "RUMPROF_SESSION_ID",
                                         "RUMPROF_INSTALL_ID",
                                         "RUMPROF_RUN_ID",
                                         "RUMPROF_RUN_CONFIG_HOME",
                                         "DD_SERVICE",
                                         "DD_ENV",
                                         "DD_VERSION",
                                         "DD_TAGS",
                                         "DD_PROFILING_ENABLED"};

static bool take_key(const char **text, char key[RP_OBSERVER_KEY_SIZE])
{
    if (strnlen(*text, RP_OBSERVER_KEY_SIZE) < RP_OBSERVER_KEY_SIZE)
        return false;
    memcpy(key, *text, RP_OBSERVER_KEY_SIZE);
    *text += RP_OBSERVER_KEY_SIZE;
    return *(*text)++ == ':';
}

bool rp_observer_address_parse(const char *text, struct rp_observer_address *address)
{
    if (!text || !take_key(&text, address->name) || !take_key(&text, address->token))
        return false;
    address->user = (uint32_t)rp_procfs_number(&text, 10);
    if (*text++ != ':')
        return false;
    address->filter_count = (uint32_t)rp_procfs_number(&text, 10);
    if (*text++ != ':')
        return false;
    address->period_ns = (int64_t)rp_procfs_number(&text, 10);
    return *text == '\0' && address->period_ns >= 0;
}

static uint64_t number_after(const char *status, const char *label, unsigned base, uint64_t absent)
{
    const char *at = strstr(status, label);
    if (!at)
        return absent;
    at += strlen(label);
    return rp_procfs_number(&at, base);
}

uint32_t rp_count_filters(const char *status)
{
    uint32_t count = (uint32_t)number_after(status, "\nSeccomp_filters:\t", 10, 0);
    if (count > 0 || number_after(status, "\nSeccomp:\t", 10, 0) == 0)
        return count;
    /*
     * Before Linux 5.9 there is only the mode. But it takes one of these two to add a filter, so
     * without them, as in an ordinary container, all are the container's and count as one.
     */
    bool can_add = number_after(status, "\nNoNewPrivs:\t", 10, 1) != 0 ||
                   (number_after(status, "\nCapBnd:\t", 16, UINT64_MAX) >> CAP_SYS_ADMIN & 1);
    return can_add ? RP_UNKNOWN_FILTERS : 1;
}

uint64_t rp_observer_proof(const struct rp_observer_address *address)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof address->token; i++)
        hash = rp_mix64(hash + (unsigned char)address->token[i]);
    return hash | 1;
}

/* RP_COUNT(setting_names) when it is none. */
static size_t setting_number(const char *entry)
{
    size_t number = 0, length = strcspn(entry, "=");
    if (entry[length] != '=' || length >= sizeof setting_names[0])
        return RP_COUNT(setting_names);
    while (number < RP_COUNT(setting_names) &&
           (memcmp(entry, setting_names[number], length) != 0 || setting_names[number][length]))
        number++;
    return number;
}

bool rp_hello_is_setting(const char *entry)
{
    return setting_number(entry) < RP_COUNT(setting_names);
}

bool rp_hello_is_folder(const char *entry)
{
    return setting_number(entry) < FOLDER_COUNT;
}

/* The same in any order, since shells sort their environment. */
static uint64_t hash_settings(const char *settings, size_t size)
{
    uint64_t sum = 0;
    for (const char *entry = settings; entry < settings + size; entry += strlen(entry) + 1) {
        uint64_t hash = 0;
        for (const char *at = entry; *at; at++)
            hash = rp_mix64(hash + (unsigned char)*at);
        sum += rp_hello_is_folder(entry) ? 0 : hash;
    }
    return sum;
}

unsigned rp_observer_socket(struct sockaddr_un *socket, const struct rp_observer_address *address,
                            const char *settings, size_t settings_size)
{
    *socket = (struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = "\0rumprof-"};
    char *name = socket->sun_path + 1;
    memcpy(name + strlen(name), address->name, sizeof address->name);
    if (settings) {
        rp_format_text(name, sizeof socket->sun_path - 1, "-off-");
        rp_format_number(name, sizeof socket->sun_path - 1, hash_settings(settings, settings_size),
                         1);
    }
    return (unsigned)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
}
