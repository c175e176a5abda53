/*
 * These are each thread's labels. Only the thread itself writes them, through rumprof_set_label,
 * and needs no lock to do so. The signal handler and the sampler's thread take snapshots.
 */
#ifndef RP_SAMPLER_LABELS_H
#define RP_SAMPLER_LABELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RP_MAX_LABELS 8
#define RP_MAX_LABEL_KEY 64
#define RP_MAX_LABEL_VALUE 200
/* A snapshot is each key and each value, ended by a NUL. */
#define RP_MAX_LABEL_SNAPSHOT (RP_MAX_LABELS * (RP_MAX_LABEL_KEY + RP_MAX_LABEL_VALUE + 2))

/*
 * For the calling thread. An empty value clears the label, and a long one is cut. A key that the
 * thread has not used before must pass `is_allowed`. Returns 0, -EINVAL, -ERANGE or -ENOMEM.
 */
int rp_labels_set(const char *key, const char *value, bool (*is_allowed)(const char *key));

/* The calling thread's. Returns the size; `snapshot` may be NULL. Safe in a signal handler. */
size_t rp_labels_snapshot_own(char *snapshot);

/* Another thread's, which is good only if that thread did not run meanwhile. */
size_t rp_labels_snapshot_of(uint64_t thread, char *snapshot);

/*
 * A sample that is read after it was taken needs the labels of its time. Between these two calls,
 * that thread keeps its latest changes. They and the next are for the sampler's thread.
 */
void rp_labels_keep_history(uint64_t thread);
void rp_labels_forget_history(uint64_t thread);

/* Another thread's at that monotonic time. It gives none where they are not certain. */
size_t rp_labels_snapshot_at(uint64_t thread, int64_t time_ns, char *snapshot);

#endif
