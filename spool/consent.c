#include "spool/consent.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/format.h"
#include "base/macros.h"
#include "base/sys.h"
#include "base/uuid.h"

#define PAUSE_FILE "paused"
#define HOLD_SUFFIX ".lock"
#define RUNTIME_ID_OFFSET 20 /* in a window's name */
#define UUID_LENGTH (RP_UUID_SIZE - 1)

static const char *const words[] = {"pending\n", "granted\n", "denied\n"};

struct name {
    char text[320];
};

static struct name join(const char *first, const char *second, const char *third)
{
    struct name name = {""};
    rp_format_text(name.text, sizeof name.text, first);
    rp_format_text(name.text, sizeof name.text, second);
    rp_format_text(name.text, sizeof name.text, third);
    return name;
}

static int open_folder(int parent, const char *path)
{
    return rp_sys_open(parent, path,
                       O_RDONLY | O_DIRECTORY | (parent == RP_SYS_CURRENT_FOLDER ? 0 : O_NOFOLLOW));
}

static int open_within(const char *spool, const char *name, int flags)
{
    int folder = open_folder(RP_SYS_CURRENT_FOLDER, spool);
    int fd = folder < 0 ? folder : rp_sys_open(folder, name, flags | O_NONBLOCK);
    rp_sys_close(folder);
    return fd;
}

enum rp_consent rp_consent_load(const char *spool)
{
    char text[16] = "";
    int fd = open_within(spool, RP_CONSENT_FILE, O_RDONLY);
    if (fd == -ENOENT)
        return RP_CONSENT_UNASKED;
    rp_sys_read_at(fd, text, sizeof text - 1, 0);
    rp_sys_close(fd);
    return strcmp(text, words[RP_CONSENT_GRANTED]) == 0  ? RP_CONSENT_GRANTED
           : strcmp(text, words[RP_CONSENT_DENIED]) == 0 ? RP_CONSENT_DENIED
                                                         : RP_CONSENT_PENDING;
}

/* In place: half a word reads as pending, so even a full disk or a crash stops the uploads. */
int rp_consent_store(const char *spool, enum rp_consent consent)
{
    if (rp_consent_load(spool) == consent)
        return 0;
    int folder = open_folder(RP_SYS_CURRENT_FOLDER, spool);
    int fd = folder < 0
                 ? folder
                 : rp_sys_open(folder, RP_CONSENT_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK);
    int result = fd < 0 ? fd : rp_sys_write_all(fd, words[consent], strlen(words[consent]));
    if (fd >= 0) {
        rp_sys_sync(fd);
        rp_sys_sync(folder);
    }
    rp_sys_close(fd);
    rp_sys_close(folder);
    return result;
}

static void remove_file(void *folder, const char *name)
{
    rp_sys_remove(*(int *)folder, name);
}

static void visit_folder(int parent, const char *name, void (*visit)(void *, const char *))
{
    int folder = open_folder(parent, name);
    if (folder >= 0)
        rp_sys_list(folder, visit, &folder);
    rp_sys_close(folder);
}

static void remove_item(void *folder, const char *name)
{
    size_t length = strlen(name), suffix = sizeof HOLD_SUFFIX - 1;
    if (length == UUID_LENGTH + suffix && strcmp(name + UUID_LENGTH, HOLD_SUFFIX) == 0)
        return;
    if (rp_sys_remove(*(int *)folder, name) != -EISDIR)
        return;
    visit_folder(*(int *)folder, name, remove_file);
    rp_sys_remove_folder(*(int *)folder, name);
}

void rp_consent_purge(const char *spool)
{
    static const char *const folders[] = {RP_PENDING_FOLDER, RP_WINDOWS_FOLDER, RP_OUTBOX_FOLDER,
                                          RP_ASIDE_FOLDER, RP_LATE_EVENTS_FOLDER};
    int root = open_folder(RP_SYS_CURRENT_FOLDER, spool);
    if (root < 0)
        return;
    rp_sys_remove(root, RP_LAUNCH_PLIST);
    rp_sys_remove(root, RP_INHERITS_FILE);
    for (size_t i = 0; i < RP_COUNT(folders); i++)
        visit_folder(root, folders[i], remove_item);
    rp_sys_close(root);
}

void *rp_pending_hold(const char *spool, const char *runtime_id)
{
    int root = open_folder(RP_SYS_CURRENT_FOLDER, spool);
    if (root < 0)
        return NULL;
    rp_sys_make_folder(root, RP_PENDING_FOLDER);
    /* Hidden until it is locked, or a sweep could take it for a dead process's. */
    struct name hidden = join(RP_PENDING_FOLDER "/.", runtime_id, HOLD_SUFFIX);
    struct name shown = join(RP_PENDING_FOLDER "/", runtime_id, HOLD_SUFFIX);
    int fd = rp_sys_open(root, hidden.text, O_RDONLY | O_CREAT);
    void *pin = fd >= 0 ? rp_sys_pin_shared_lock(fd) : NULL;
    if (pin)
        rp_sys_rename(root, hidden.text, shown.text);
    rp_sys_close(fd);
    rp_sys_close(root);
    return pin;
}

struct release {
    int root;
    const char *runtime_id;
    bool is_complete;
};

/* Its writer has closed it, but could not rename it. */
static bool is_left_open(int root, const char *path)
{
    int fd = rp_sys_open(root, path, O_RDONLY | O_NONBLOCK);
    bool is_unlocked = fd >= 0 && rp_sys_try_lock(fd) == 0;
    rp_sys_close(fd);
    return is_unlocked;
}

static void release_one(void *context, const char *name)
{
    struct release *release = context;
    const char *suffix = strrchr(name, '.');
    if (strlen(name) < RUNTIME_ID_OFFSET || !suffix ||
        strncmp(name + RUNTIME_ID_OFFSET, release->runtime_id, UUID_LENGTH) != 0)
        return;
    struct name from = join(RP_PENDING_FOLDER, "/", name), to = join(RP_WINDOWS_FOLDER, "/", name);
    if (strcmp(suffix, RP_WINDOW_SEALED_SUFFIX) == 0 || is_left_open(release->root, from.text))
        release->is_complete &= rp_sys_rename(release->root, from.text, to.text) == 0;
}

bool rp_pending_release(const char *spool, const char *runtime_id)
{
    struct release release = {open_folder(RP_SYS_CURRENT_FOLDER, spool), runtime_id, true};
    int folder = open_folder(release.root, RP_PENDING_FOLDER);
    int result = folder < 0 ? folder : rp_sys_list(folder, release_one, &release);
    rp_sys_close(folder);
    rp_sys_close(release.root);
    return release.is_complete && (result == 0 || result == -ENOENT);
}

static void sweep_one(void *context, const char *name)
{
    int folder = *(int *)context;
    char runtime_id[RP_UUID_SIZE] = "";
    bool is_window = strlen(name) > RUNTIME_ID_OFFSET + UUID_LENGTH;
    rp_format_text(runtime_id, sizeof runtime_id, name + (is_window ? RUNTIME_ID_OFFSET : 0));
    struct name hold = join(runtime_id, HOLD_SUFFIX, "");
    int fd = rp_sys_open(folder, hold.text, O_RDONLY | O_NONBLOCK);
    if (fd == -ENOENT || (fd >= 0 && !rp_sys_is_pinned(fd)))
        rp_sys_remove(folder, name);
    rp_sys_close(fd);
}

void rp_pending_sweep(const char *spool)
{
    int root = open_folder(RP_SYS_CURRENT_FOLDER, spool);
    visit_folder(root, RP_PENDING_FOLDER, sweep_one);
    rp_sys_close(root);
}

void *rp_pause_hold(const char *spool)
{
    int fd = open_within(spool, PAUSE_FILE, O_RDONLY | O_CREAT);
    void *pin = fd >= 0 ? rp_sys_pin_shared_lock(fd) : NULL;
    rp_sys_close(fd);
    return pin;
}

bool rp_pause_is_held(const char *spool)
{
    int fd = open_within(spool, PAUSE_FILE, O_RDONLY);
    bool is_held = fd >= 0 && rp_sys_is_pinned(fd);
    rp_sys_close(fd);
    return is_held;
}
