/* The snapshots run in the signal handler, which may interrupt rp_labels_set on the same thread. */
#include "sampler/labels.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "arch.h"
#include "base/clock.h"
#include "base/sys.h"
#include "sampler/label_history.h"
#include "sampler/os.h"

#define BUCKETS 256

_Static_assert(RP_MAX_PAST_SNAPSHOT == RP_MAX_LABEL_SNAPSHOT, "either must fit the other's room");

struct label {
    _Atomic uint8_t value_size; /* 0 while it is cleared or being written */
    uint8_t key_size;           /* a cleared label keeps its key, for the next time */
    char key[RP_MAX_LABEL_KEY], value[RP_MAX_LABEL_VALUE];
};

/* Never freed, so the sampler can always read one. A later thread of the same bucket reuses it. */
struct label_table {
    _Atomic uint64_t thread; /* 0 while it is free */
    struct label_table *next;
    _Atomic uint32_t changes; /* odd during one */
    _Atomic bool keeps_history;
    struct rp_label_history *history; /* mapped when it is first kept, and never freed */
    struct label labels[RP_MAX_LABELS];
};

static struct label_table *_Atomic buckets[BUCKETS];
static pthread_key_t key_of_table;
static _Atomic bool has_key;

static void give_back(void *used)
{
    struct label_table *table = used;
    for (int i = 0; i < RP_MAX_LABELS; i++)
        table->labels[i].value_size = 0;
    table->keeps_history = false;
    table->thread = 0;
}

static void renew_in_child(void);

static void create_key(void)
{
    has_key = pthread_key_create(&key_of_table, give_back) == 0 &&
              pthread_atfork(NULL, NULL, renew_in_child) == 0;
}

static struct label_table *own_table(void)
{
    return has_key ? pthread_getspecific(key_of_table) : NULL;
}

static struct label_table *take_table(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    if (!has_key)
        return NULL;
    uint64_t thread = rp_os_thread_id(), none = 0;
    struct label_table *_Atomic *bucket = &buckets[thread % BUCKETS];
    struct label_table *table = *bucket;
    for (; table && !atomic_compare_exchange_strong(&table->thread, &none, thread); none = 0)
        table = table->next;
    if (!table && (table = rp_sys_map_inherited(sizeof *table))) {
        table->thread = thread;
        table->next = *bucket;
        while (!atomic_compare_exchange_weak(bucket, &table->next, table)) {
        }
    }
    if (table && pthread_setspecific(key_of_table, table) != 0) {
        give_back(table);
        return NULL;
    }
    return table;
}

static void set_size(struct label *label, size_t size)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&label->value_size, (uint8_t)size, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
}

static struct label *find(struct label_table *table, const char *key, size_t size)
{
    for (struct label *label = table->labels; label < table->labels + RP_MAX_LABELS; label++)
        if (label->key_size == size && memcmp(label->key, key, size) == 0)
            return label;
    return NULL;
}

/* One that never had a key, or else any that is cleared. */
static struct label *find_spare(struct label_table *table)
{
    struct label *spare = find(table, "", 0);
    for (int i = 0; !spare && i < RP_MAX_LABELS; i++)
        if (table->labels[i].value_size == 0)
            spare = &table->labels[i];
    return spare;
}

static size_t take_snapshot(const struct label_table *table, char *snapshot);

static void count_change(struct label_table *table)
{
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&table->changes, table->changes + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

static void change(struct label_table *table, struct label *label, const char *value, size_t size)
{
    if (table->keeps_history) {
        char *outgoing = rp_label_history_reserve(table->history);
        rp_label_history_commit(table->history, take_snapshot(table, outgoing), rp_monotonic_ns());
    }
    count_change(table);
    set_size(label, 0);
    memcpy(label->value, value, size);
    set_size(label, size);
    count_change(table);
}

int rp_labels_set(const char *key, const char *value, bool (*is_allowed)(const char *key))
{
    size_t key_size = strnlen(key, RP_MAX_LABEL_KEY + 1), size = strnlen(value, RP_MAX_LABEL_VALUE);
    if (key_size == 0 || key_size > RP_MAX_LABEL_KEY)
        return -EINVAL;
    struct label_table *table = own_table();
    struct label *label = table ? find(table, key, key_size) : NULL;
    if (!label) {
        if (!is_allowed(key))
            return -EINVAL;
        if (size == 0)
            return 0;
        int saved_errno = errno;
        table = table ? table : take_table();
        errno = saved_errno;
        if (!table)
            return -ENOMEM;
        if (!(label = find(table, key, key_size)) && !(label = find_spare(table)))
            return -ERANGE;
        memcpy(label->key, key, key_size);
        label->key_size = (uint8_t)key_size;
    }
    change(table, label, value, size);
    return 0;
}

static size_t put(char *snapshot, size_t used, const char *text, size_t size)
{
    if (snapshot) {
        rp_arch_copy(snapshot + used, text, size);
        snapshot[used + size] = '\0';
    }
    return used + size + 1;
}

static size_t take_snapshot(const struct label_table *table, char *snapshot)
{
    size_t used = 0;
    for (int i = 0; table && i < RP_MAX_LABELS; i++) {
        const struct label *label = &table->labels[i];
        size_t size = label->value_size;
        if (size > 0)
            used =
                put(snapshot, put(snapshot, used, label->key, label->key_size), label->value, size);
    }
    return used;
}

size_t rp_labels_snapshot_own(char *snapshot)
{
    return take_snapshot(own_table(), snapshot);
}

static struct label_table *table_of(uint64_t thread)
{
    struct label_table *table = has_key ? buckets[thread % BUCKETS] : NULL;
    while (table && table->thread != thread)
        table = table->next;
    return table;
}

size_t rp_labels_snapshot_of(uint64_t thread, char *snapshot)
{
    return take_snapshot(table_of(thread), snapshot);
}

void rp_labels_keep_history(uint64_t thread)
{
    struct label_table *table = table_of(thread);
    if (!table || table->keeps_history ||
        (!table->history && !(table->history = rp_sys_map_inherited(sizeof *table->history))))
        return;
    table->keeps_history = true;
    table->history->since_ns = rp_monotonic_ns();
}

void rp_labels_forget_history(uint64_t thread)
{
    struct label_table *table = table_of(thread);
    if (table)
        table->keeps_history = false;
}

size_t rp_labels_snapshot_at(uint64_t thread, int64_t time_ns, char *snapshot)
{
    /* It may have set its first label only now. */
    rp_labels_keep_history(thread);
    const struct label_table *table = table_of(thread);
    if (!table || !table->keeps_history)
        return 0;
    uint32_t changes = table->changes;
    size_t size = take_snapshot(table, snapshot);
    atomic_thread_fence(memory_order_acquire);
    bool is_whole = changes % 2 == 0 && table->changes == changes;
    /* A change enters the history before it is made, so one that has begun is found there. */
    if (!rp_label_history_find(table->history, time_ns, snapshot, &size) && !is_whole)
        return 0;
    return size;
}

/* The forking thread has a new id, and the others are gone. */
static void renew_in_child(void)
{
    const struct label_table *old = own_table();
    struct label_table copy;
    if (old)
        memcpy(&copy, old, sizeof copy);
    for (int i = 0; i < BUCKETS; i++)
        for (struct label_table *table = buckets[i]; table; table = table->next)
            give_back(table);
    pthread_setspecific(key_of_table, NULL);
    struct label_table *table = old ? take_table() : NULL;
    if (table)
        memcpy(table->labels, copy.labels, sizeof copy.labels);
}
