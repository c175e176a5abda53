/*
 * The table of the validator's rules, which any thread may read. The checks name a rule, and
 * findings.c adds its severity and advice. Scripts depend on the ids, so one is never renamed or
 * given another meaning.
 */
#ifndef RP_TOOLS_VALIDATE_RULES_H
#define RP_TOOLS_VALIDATE_RULES_H

enum rp_severity { RP_SEVERITY_ERROR, RP_SEVERITY_WARNING, RP_SEVERITY_INFO, RP_SEVERITY_COUNT };

/* name, id, severity, what to do */
/* clang-format off */
#define RP_RULES(X)                                                                                \
    X(UNREADABLE, "unreadable", ERROR,                                                             \
      "Name a pprof file, an outbox entry, a saved request, or a folder of them.")                 \
    X(PROFILE_EMPTY, "profile-empty", ERROR,                                                       \
      "Check that the profile was written and closed before it was read or sent.")                 \
    X(GZIP_DAMAGED, "gzip-damaged", ERROR,                                                         \
      "Close the gzip stream before the file is sent, and copy it as binary.")                     \
    X(PROTOBUF_DAMAGED, "protobuf-damaged", ERROR,                                                 \
      "Check that this is a whole pprof profile, and that it was copied as binary.")               \
    X(PROFILE_TOO_LARGE, "profile-too-large", ERROR,                                               \
      "Shorten the window, or split the profile into several whole ones.")                         \
    X(PROFILES_CONCATENATED, "profiles-concatenated", ERROR,                                       \
      "Send each profile alone, or merge them with `go tool pprof -proto`.")                       \
    X(STRING_TABLE_START, "string-table-start", ERROR,                                             \
      "Write the empty string as the table's first entry; do not leave it out as a default.")      \
    X(STRING_INDEX_INVALID, "string-index-invalid", ERROR,                                         \
      "Write the string table last, once every string has been added to it.")                      \
    X(STRING_NOT_UTF8, "string-not-utf8", ERROR,                                                   \
      "Replace invalid bytes, and cut long names between characters.")                             \
    X(SAMPLE_TYPES_MISSING, "sample-types-missing", ERROR,                                         \
      "Write a sample_type for each value of a sample.")                                           \
    X(VALUE_COUNT, "value-count", ERROR,                                                           \
      "Give every sample one value for each sample type, with 0 where it has none.")               \
    X(ID_ZERO, "id-zero", ERROR,                                                                   \
      "Count the ids of mappings, locations and functions from 1.")                                \
    X(ID_DUPLICATE, "id-duplicate", ERROR,                                                         \
      "Give each mapping, location and function an id of its own.")                                \
    X(LOCATION_UNKNOWN, "location-unknown", ERROR,                                                 \
      "Write every location that a sample names. Ids are not indexes, and 0 is not one.")          \
    X(FUNCTION_UNKNOWN, "function-unknown", ERROR,                                                 \
      "Write every function that a line names, or leave the line out.")                            \
    X(MAPPING_UNKNOWN, "mapping-unknown", ERROR,                                                   \
      "Write every mapping that a location names, or use 0 for none.")                             \
    X(ADDRESS_OUTSIDE_MAPPING, "address-outside-mapping", WARNING,                                 \
      "Write run-time addresses, each with the mapping that holds it, or names will be wrong.")    \
    X(STACK_EMPTY, "stack-empty", WARNING,                                                         \
      "Give time that has no stack a frame that names the reason.")                                \
    X(VALUE_NEGATIVE, "value-negative", ERROR,                                                     \
      "Look for a counter that went back or overflowed, as when a thread id is reused.")           \
    X(LABEL_REPEATED, "label-repeated", WARNING,                                                   \
      "Give a sample each key once. Some backends refuse the sample otherwise.")                   \
    X(LABEL_TEXT_AND_NUMBER, "label-text-and-number", WARNING,                                     \
      "Set either str or num. Readers drop the number.")                                           \
    X(SAMPLE_TYPE_REPEATED, "sample-type-repeated", ERROR,                                         \
      "Name each sample type once, since readers choose one by its name.")                         \
    X(DEFAULT_TYPE_UNKNOWN, "default-type-unknown", WARNING,                                       \
      "Name one of the sample types. pprof shows the last one otherwise.")                         \
    X(TIME_UNIT_UNKNOWN, "time-unit-unknown", ERROR,                                               \
      "Write wall and CPU time in nanoseconds.")                                                   \
    X(WINDOW_INVALID, "window-invalid", ERROR,                                                     \
      "Write time_nanos since the epoch and duration_nanos, both in nanoseconds.")                 \
    X(NO_SAMPLES, "no-samples", WARNING,                                                           \
      "Check that the sampler started, and that its buffer was not emptied twice.")                \
    X(NOTHING_RECORDED, "nothing-recorded", INFO,                                                  \
      "Nothing needs doing if the program was idle, or if a note gives the reason.")               \
    X(EVENT_INVALID, "event-invalid", ERROR,                                                       \
      "Send a JSON object with start and end as in 2026-05-07T09:54:57.123Z, and "                 \
      "tags_profiler.")                                                                            \
    X(EVENT_ATTACHMENTS, "event-attachments", ERROR,                                               \
      "List in attachments the file name of each part that is sent, and no other.")                \
    X(EVENT_NO_SERVICE, "event-no-service", WARNING,                                               \
      "Add the tag service:NAME, by which backends file a profile.")                               \
    X(EVENT_TAG_MALFORMED, "event-tag-malformed", INFO,                                            \
      "Write tags as key:value, in at most 200 bytes. Backends may drop or cut others.")           \
    X(EVENT_WINDOW_DIFFERS, "event-window-differs", ERROR,                                         \
      "Take the event's times and the profile's from the same window and the same clock.")         \
    X(EVENT_CLOCK_OFFSET, "event-clock-offset", INFO,                                              \
      "Nothing needs doing if this is the server time offset of the device.")                      \
    X(EVENT_TAG_DIFFERS, "event-tag-differs", WARNING,                                             \
      "Check that the event was sent with its own profile.")                                       \
    X(EVENT_SESSION_DIFFERS, "event-session-differs", ERROR,                                       \
      "End the window when the session changes, so that a profile belongs to one session.")        \
    X(EVENT_VIEW_MISSING, "event-view-missing", WARNING,                                           \
      "List in view.id each view that the samples name, or the backend cannot link them.")         \
    X(EVENT_LISTS_DIFFER, "event-lists-differ", ERROR,                                             \
      "Give each id its name, at the same position.")                                              \
    X(RUM_EVENTS_INVALID, "rum-events-invalid", ERROR,                                             \
      "Send a JSON array of objects with id, type and start_ns, and times in whole "               \
      "nanoseconds.")                                                                              \
    X(RUM_EVENTS_DIFFER, "rum-events-differ", ERROR,                                               \
      "Build the event's ids and rum-mobile-events.json from the same list.")                      \
    X(COHORT_DIFFERS, "cohort-differs", ERROR,                                                     \
      "End the window when the CPU flag changes, and tag it with the flag that was in force.")     \
    X(THREAD_CPU_OVER_WALL, "thread-cpu-over-wall", ERROR,                                         \
      "Check the units of the CPU clock, that its first reading counts as 0, and that each "       \
      "delta is used once.")                                                                       \
    X(THREAD_CPU_OVER_NOMINAL_WALL, "thread-cpu-over-nominal-wall", WARNING,                       \
      "Ticks came late or were missed, so wall time is too low. Record the time that really "      \
      "passed between them.")                                                                      \
    X(THREAD_WALL_OVER_WINDOW, "thread-wall-over-window", ERROR,                                   \
      "Look for samples that were written twice or kept from an earlier window, and check the"     \
      " unit.")                                                                                    \
    X(THREAD_RUNNING_DIFFERS, "thread-running-differs", ERROR,                                     \
      "Both come from the thread's CPU clock. Look for a column that was scaled, dropped or "      \
      "taken from another sample.")                                                                \
    X(CPU_WHILE_NOT_RUNNING, "cpu-while-not-running", ERROR,                                       \
      "Keep rumprof.state with its own values when samples are merged or converted.")              \
    X(SAMPLE_OUTSIDE_WINDOW, "sample-outside-window", ERROR,                                       \
      "Write end_timestamp_ns in nanoseconds since the epoch, from the clock that gives the "      \
      "window.")                                                                                   \
    X(CPU_TOTAL_DIFFERS, "cpu-total-differs", ERROR,                                               \
      "Samples were lost, repeated or filtered out. Do not use this profile for totals.")          \
    X(CPU_ON_BLOCKING_CALLS, "cpu-on-blocking-calls", WARNING,                                     \
      "Charge a thread's CPU time only to samples that found it running. If the thread does "      \
      "little but wake up, the time is real.")                                                     \
    X(CPU_ALL_ZERO, "cpu-all-zero", WARNING,                                                       \
      "Check that the thread clocks can be read, and that errors are not written as 0.")           \
    X(MUCH_TIME_WITHOUT_STACK, "much-time-without-stack", WARNING,                                 \
      "Any function may have more time than the profile shows. `rumprof top` prints the "          \
      "profile's notes, and `rumprof status` says what this machine allows.")                      \
    X(CPU_WITHOUT_STACK, "cpu-without-stack", INFO,                                                \
      "The total is right, but its spread is not known. The profile's notes may name the "         \
      "cause.")                                                                                    \
    X(NO_CPU_TIME, "no-cpu-time", INFO,                                                            \
      "Turn on profiling_record_cpu_time, or use `rumprof run --cpu-time`.")                       \
    X(NO_FUNCTION_NAMES, "no-function-names", INFO,                                                \
      "Symbolize it first, with `go tool pprof -proto` and the binaries.")                         \
    X(WINDOW_RECOVERED, "window-recovered", INFO,                                                  \
      "Nothing needs doing. The process's last 250 ms may be missing.")                            \
    X(LOSSES_REPORTED, "losses-reported", INFO,                                                    \
      "`rumprof status` shows each loss, and docs/reference/troubleshooting.md explains the counters.")      \
    X(SERIES_OVERLAP, "series-overlap", ERROR,                                                     \
      "Start each window where the last one ended, and give a forked child a runtime-id of "       \
      "its own.")                                                                                  \
    X(SERIES_REPEATED, "series-repeated", WARNING,                                                 \
      "Drop the copy, or its time counts twice. Backends can do so by DD-IDEMPOTENCY-KEY.")        \
    X(SERIES_SEQ_SKIPPED, "series-seq-skipped", ERROR,                                             \
      "Check that all of the process's profiles were given. If so, look for losses in "            \
      "`rumprof status`.")                                                                         \
    X(SERIES_SEQ_ORDER, "series-seq-order", ERROR,                                                 \
      "Count profile_seq up by one for each window of a runtime-id.")                              \
    X(SERIES_GAP, "series-gap", WARNING,                                                           \
      "Start each window where the last one ended, or say why not in a #gap_reason comment.")      \
    X(SERIES_PART_MISSING, "series-part-missing", WARNING,                                         \
      "Give all the parts of a split profile. If they were all given, one was lost on its "        \
      "way.")                                                                                      \
    X(EXPECT_NO_PROFILE, "expect-no-profile", ERROR,                                               \
      "Check pprof-regex against the base names of the files.")                                    \
    X(EXPECT_TYPE_MISSING, "expect-type-missing", ERROR,                                           \
      "Check profile-type, and that the profiler was told to record it.")                          \
    X(EXPECT_VALUE, "expect-value", ERROR,                                                         \
      "Compare the stacks with `rumprof top`. The margin is a percentage of the expected "         \
      "value.")                                                                                    \
    X(EXPECT_PERCENT, "expect-percent", ERROR,                                                     \
      "Compare the stacks with `rumprof top`. The margin is in points of the total.")              \
    X(EXPECT_SUM, "expect-sum", ERROR,                                                             \
      "Compare the stacks with `rumprof top`. A sample that matches two entries counts twice.")    \
    X(EXPECT_NO_MATCH, "expect-no-match", WARNING,                                                 \
      "Compare the pattern and the labels with `rumprof top --folded`, or profile for longer.")    \
    X(EXPECT_EXCUSED, "expect-excused", INFO,                                                      \
      "Nothing needs doing: allow_first_profile_failure is set.")                                  \
    X(EXPECT_TOO_COSTLY, "expect-too-costly", ERROR,                                               \
      "Simplify the regular expression.")
/* clang-format on */

#define RP_RULE_NAME(name, ...) RP_RULE_##name,
enum rp_rule { RP_RULES(RP_RULE_NAME) RP_RULE_COUNT };

struct rp_rule_info {
    const char *id;
    enum rp_severity severity;
    const char *advice;
};

extern const struct rp_rule_info rp_rules[RP_RULE_COUNT];
extern const char *const rp_severity_names[RP_SEVERITY_COUNT];

#endif
