/*
 * This reads a window file into memory, and checks it. The service's export thread and the tools
 * call it. It allocates, so the sampler's thread never does.
 */
#ifndef RP_SPOOL_FORMAT_WINDOW_H
#define RP_SPOOL_FORMAT_WINDOW_H

#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "spool/format/window_records.h"

struct rp_window_thread {
    uint64_t system_id, start_routine;
    const char *name;
    int64_t start_ns, end_ns, cpu_ns; /* 0 <= start <= end <= the window's duration */
    int64_t queued_ns;                /* for a CPU */
    bool has_queued_time;
};

/*
 * Every id is in range: id N is items[N - 1]. Every time is within the window. Strings point into
 * `file` and are never NULL, but need not be valid UTF-8.
 */
struct rp_window {
    struct rp_begin_record begin;
    struct rp_session_record session;
    int64_t duration_ns; /* 0 when its writer died before the first checkpoint */
    int64_t process_cpu_ns, profiler_cpu_ns, observer_cpu_ns;
    enum rp_seal seal;  /* RP_SEAL_NONE: it was recovered, up to its last checkpoint */
    bool was_left_open; /* by a writer that died, and did not just fail to write */
    bool damaged;       /* a record failed its checks, and more bytes followed it */
    uint64_t losses[RP_LOSS_COUNT];
    RP_ARRAY(const char *) tags, notes, sources;
    RP_ARRAY(struct rp_module_record) modules;
    RP_ARRAY(struct rp_frame_record) frames;
    RP_ARRAY(struct rp_symbol_record) symbols; /* in order of module, then of start */
    struct rp_perf_map_record perf_map;        /* its path is NULL unless the window has one */
    RP_ARRAY(struct rp_window_thread) threads;
    RP_ARRAY(struct rp_running_record) running;
    RP_ARRAY(struct rp_state_record) states; /* in order of time, for each thread */
    RP_ARRAY(struct rp_label_record) labels;
    RP_ARRAY(struct rp_view_record) views;   /* both of their times never go back */
    RP_ARRAY(struct rp_event_record) events; /* as written: a later one may replace an earlier */
    int64_t server_offset_ns;
    int64_t kernel_tick_ns;  /* 0 unless some samples are on that tick */
    const char *stop_reason; /* NULL unless it has one */
    struct rp_buffer file;
};

/*
 * Free the window whatever the result. -ENODATA: the file ends before its first record does.
 * -EBADMSG: it is not a window, or its first record is damaged. -ENOTSUP: a newer rumprof wrote it.
 */
int rp_window_read(const char *path, struct rp_window *window, struct rp_error *error);

/* The same for the bytes in window->file, where the rest of `window` is zero. */
int rp_window_parse(struct rp_window *window, const char *name, struct rp_error *error);

/* The name that the sampler stored for an address in a module, or NULL. */
const char *rp_window_find_symbol(const struct rp_window *window, uint64_t module,
                                  uint64_t address);
bool rp_window_has_symbols(const struct rp_window *window, uint64_t module);

bool rp_window_is_launch(const struct rp_window *window);

void rp_window_free(struct rp_window *window);

#endif
