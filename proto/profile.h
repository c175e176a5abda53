/*
 * A pprof profile in memory, which the exporter builds, the transport converts and the tools read.
 * Any thread may use one, but only one thread at a time while it changes. A zeroed one is empty.
 *
 * Strings, functions, mappings, locations, stacks and label sets are stored once and named by ids
 * that count from 1; 0 is "none", and the empty string. When memory runs out a call returns 0 and
 * sets `failed`, which merging and writing report: a builder need not check each step. Pointers
 * into a profile are valid until it next changes.
 */
#ifndef RP_PROTO_PROFILE_H
#define RP_PROTO_PROFILE_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/intern_table.h"

#define RP_PROFILE_MAX_SIZE (256 * RP_MIB) /* once inflated */
#define RP_PROFILE_MAX_TYPES 64

#define RP_UNIT_NANOSECONDS "nanoseconds"
#define RP_UNIT_COUNT "count"

#define RP_LABEL_THREAD_ID "thread id"
#define RP_LABEL_THREAD_NAME "thread name"
#define RP_LABEL_NATIVE_THREAD_NAME "thread_name"
#define RP_LABEL_END_TIMESTAMP "end_timestamp_ns"
#define RP_LABEL_APPLICATION_ID "rum.application_id"
#define RP_LABEL_SESSION_ID "rum.session_id"
#define RP_LABEL_VIEW_ID "rum.view_id"
#define RP_LABEL_VIEW_NAME "trace endpoint"
#define RP_LABEL_ESTIMATED "estimated"
#define RP_LABEL_PROCESS_ID "process_id"
#define RP_LABEL_PROCESS_NAME "process_name"
/* Why a thread stood where it did. The values of a wait are in spool/format/window_records.h. */
#define RP_LABEL_STATE "rumprof.state"
#define RP_LABEL_WAIT "rumprof.wait"
#define RP_LABEL_HOLDER "rumprof.holder" /* a number: the thread id of a lock's holder */
/* What the system call showed, in a profile whose frames have no names yet. */
#define RP_LABEL_RAW_WAIT "rumprof.raw_wait"
#define RP_LABEL_RAW_HOLDER "rumprof.raw_holder"
#define RP_STATE_RUNNING "running"
#define RP_STATE_QUEUED "queued"
#define RP_STATE_BLOCKED "blocked"
/* Numbers that say how a sample's time was sampled. exporter/intervals.h writes them. */
#define RP_LABEL_INTERVAL "rumprof.interval_ns"
#define RP_LABEL_DOUBT "rumprof.doubt_permille"

/* The function of a frame that is in no file and no perf map. */
#define RP_FRAME_GENERATED_CODE "[generated code]"

#define RP_COMMENT_NOTE "note="
#define RP_COMMENT_HOME "#home="
/* The period does not give the interval of a sample without such a label. "true" follows. */
#define RP_COMMENT_NO_INTERVALS "#intervals_unknown="

/* Each is followed by a JSON object. */
#define RP_COMMENT_VIEW "#view="
#define RP_COMMENT_RUM_EVENT "#rum_event="

/* Which samples of a split profile this part holds: FIRST+COUNT/ALL. */
#define RP_COMMENT_PART "#part="
/*
 * A profile that was split by sample type names its types in each part, as TYPE/UNIT,TYPE/UNIT with
 * the period's type first. Parsing turns this into the types that the part lacks, with values of 0,
 * so that the parts add up to the profile.
 */
#define RP_COMMENT_SPLIT_TYPES "#split_types="
/* By how much the profile's start was made later for Pyroscope. Parsing takes that back. */
#define RP_COMMENT_DELAY "#delay_ns="

struct rp_value_type {
    uint32_t type, unit; /* strings */
};

struct rp_function {
    uint32_t name, system_name, filename; /* strings */
    uint32_t start_line;
};

/* What is known of every location in a mapping. pprof symbolizes only one that has none. */
enum {
    RP_HAS_FUNCTIONS = 1,
    RP_HAS_FILENAMES = 2,
    RP_HAS_LINE_NUMBERS = 4,
    RP_HAS_INLINE_FRAMES = 8,
    RP_HAS_EVERYTHING = 15,
};

struct rp_mapping {
    uint64_t start, limit, file_offset;
    uint32_t filename, build_id; /* strings */
    unsigned has;
};

struct rp_line {
    uint32_t function, line;
};

struct rp_location {
    uint64_t address;
    uint32_t mapping, line_count;
    const struct rp_line *lines; /* the innermost inlined function first */
};

/* A stack is its leaf under the stack of its callers. */
struct rp_stack {
    uint32_t callers, location;
};

struct rp_label {
    uint32_t key, text; /* strings; without text it is a number */
    int64_t number;
    uint64_t unit; /* a string */
};

struct rp_sample {
    uint32_t stack, labels;
    int64_t end_epoch_ns; /* the label end_timestamp_ns, kept out of the label sets; or 0 */
};

/* Written as the comment "#total.NAME=VALUE". Merging adds up those of one name. */
#define RP_TOTAL_PREFIX "#total."
struct rp_total {
    uint32_t name;
    int64_t value;
};

/* The first and the last of the merges that brought something into a profile, counted from 1. */
struct rp_merges {
    uint32_t first, last;
};

struct rp_profile {
    RP_ARRAY(struct rp_value_type) types;
    struct rp_value_type period_type;
    uint32_t default_type; /* a string */
    int64_t period, start_epoch_ns, duration_ns;
    RP_ARRAY(struct rp_sample) samples;
    RP_ARRAY(struct rp_mapping) mappings; /* id N is items[N - 1]; the executable is first */
    RP_ARRAY(struct rp_total) totals;
    uint32_t merge_count; /* how many profiles were added to it in memory */
    bool failed;
    /* Reached through the functions below. */
    RP_ARRAY(int64_t) values;
    struct rp_intern_table strings, functions, mapping_keys, locations, stacks, label_sets,
        comments;
    struct rp_intern_table total_names, sample_keys;
    RP_ARRAY(uint32_t) keyed_samples;
    RP_ARRAY(struct rp_merges) function_merges;
};

void rp_profile_free(struct rp_profile *profile);

/* Building. Text is repaired to valid UTF-8, and must not point into the same profile. */
uint32_t rp_profile_add_string(struct rp_profile *profile, const char *text);
uint32_t rp_profile_add_bytes(struct rp_profile *profile, const char *bytes, size_t size);
/* Returns the type's index, or -1. Samples that are already there get 0 for a new type. */
int rp_profile_add_type(struct rp_profile *profile, const char *type, const char *unit);
uint32_t rp_profile_add_function(struct rp_profile *profile, struct rp_function function);
/*
 * The same part of the same file is one mapping wherever it was loaded, and keeps its first start:
 * add `*shift` to the addresses of locations in it.
 */
uint32_t rp_profile_add_mapping(struct rp_profile *profile, struct rp_mapping mapping,
                                uint64_t *shift);
uint32_t rp_profile_add_location(struct rp_profile *profile, struct rp_location location);
uint32_t rp_profile_add_stack(struct rp_profile *profile, uint32_t callers, uint32_t location);
uint32_t rp_profile_add_labels(struct rp_profile *profile, const struct rp_label *labels,
                               size_t count);
struct rp_label rp_profile_text_label(struct rp_profile *profile, const char *key,
                                      const char *text);
/* Takes a value for each type. */
void rp_profile_add_sample(struct rp_profile *profile, struct rp_sample sample,
                           const int64_t *values);
/* The same, but adds to the sample with this stack and these labels that an earlier call made. */
void rp_profile_accumulate(struct rp_profile *profile, uint32_t stack, uint32_t labels,
                           const int64_t *values);
/* Speeds up that call for up to RP_INTERN_BATCH samples that will follow, in a large profile. */
void rp_profile_expect(const struct rp_profile *profile, const struct rp_sample *samples,
                       size_t count);
/* Takes a flag for each sample. The stacks and labels of those that it drops stay. */
void rp_profile_drop_samples(struct rp_profile *profile, const bool *dropped);
/* A repeated comment is kept once. */
void rp_profile_add_comment(struct rp_profile *profile, const char *format, ...) RP_PRINTF(2, 3);
void rp_profile_remove_comment(struct rp_profile *profile, const char *text);
void rp_profile_add_total(struct rp_profile *profile, const char *name, int64_t value);

/* Looking. */
const char *rp_profile_string(const struct rp_profile *profile, uint32_t id);
int rp_profile_find_type(const struct rp_profile *profile, const char *type); /* index, or -1 */
int64_t *rp_profile_values(const struct rp_profile *profile, size_t sample_index);
int64_t rp_profile_sum(const struct rp_profile *profile, int type_index); /* 0 for index -1 */
struct rp_function rp_profile_function(const struct rp_profile *profile, uint32_t id);
/* Without build ids, only this tells two versions of a program apart. It is never written. */
struct rp_merges rp_profile_merges(const struct rp_profile *profile, uint32_t function);
struct rp_location rp_profile_location(const struct rp_profile *profile, uint32_t id);
struct rp_stack rp_profile_stack(const struct rp_profile *profile, uint32_t id);
const struct rp_label *rp_profile_labels(const struct rp_profile *profile, uint32_t id,
                                         size_t *count);
const struct rp_label *rp_profile_find_label(const struct rp_profile *profile, uint32_t labels,
                                             const char *key);
/* Whether it is one of the two that say how time was sampled. */
bool rp_label_is_of_sampling(const struct rp_profile *profile, const struct rp_label *label);
/* NULL past the last. Totals are not among them. */
const char *rp_profile_comment(const struct rp_profile *profile, size_t index);
int64_t rp_profile_total(const struct rp_profile *profile, const char *name); /* 0 when absent */

/* Saturates, since the values in a file may be anything. */
int64_t rp_value_add(int64_t a, int64_t b);

/*
 * Reads any tool's pprof, gzip or plain, into an empty profile; free it whatever the result.
 * -EBADMSG: it is not a valid profile. -EFBIG: it is past RP_PROFILE_MAX_SIZE.
 */
int rp_profile_parse(struct rp_profile *profile, const void *bytes, size_t size,
                     struct rp_error *error);

/*
 * Appends gzip pprof. The same profile always gives the same bytes. A thread's name is written
 * under both its keys, since Datadog's mobile and native profilers spell it differently.
 */
int rp_profile_write(const struct rp_profile *profile, struct rp_buffer *out,
                     struct rp_error *error);

/* The same without gzip. -EFBIG: it would be past RP_PROFILE_MAX_SIZE. */
int rp_profile_write_plain(const struct rp_profile *profile, struct rp_buffer *out,
                           struct rp_error *error);

struct rp_merge_options {
    /* Equal samples then add up, so memory grows with the distinct stacks and not with time. */
    bool drop_timestamps;
    /*
     * And timestamps and #comments: bounded even when threads and processes come and go. The labels
     * that say how time was sampled have few values, and stay.
     */
    bool drop_labels;
    bool drop_totals;
    const struct rp_label *labels; /* in `into`'s strings; added to samples that lack their keys */
    size_t label_count;
    size_t first_sample, sample_count; /* a count of 0 takes all; fewer add RP_COMMENT_PART */
};

/*
 * Adds `from` to `into`, in time proportional to `from`. The result has the sample types of both
 * and spans the time of both. `options` may be NULL. -EINVAL: a type has two different units.
 * -EFBIG: there are too many types.
 */
int rp_profile_merge(struct rp_profile *into, const struct rp_profile *from,
                     const struct rp_merge_options *options, struct rp_error *error);

#endif
