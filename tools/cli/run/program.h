/*
 * This finds what kind of program a command is, and so whether the preload library can sample it.
 * `rumprof run` asks on the main thread, before it starts the command.
 */
#ifndef RP_TOOLS_CLI_RUN_PROGRAM_H
#define RP_TOOLS_CLI_RUN_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

/* Only the last matters to an observer outside, which then does without the stub. */
enum rp_obstacle {
    RP_OBSTACLE_NONE,
    RP_OBSTACLE_STATIC,
    RP_OBSTACLE_PRIVILEGED,
    RP_OBSTACLE_GO,
    RP_OBSTACLE_MUSL,    /* its loader would fail on the preload library */
    RP_OBSTACLE_FOREIGN, /* its loader would complain of either library */
};

struct rp_program {
    char path[PATH_MAX];       /* what the command names; empty when it was not found */
    char executable[PATH_MAX]; /* the same, or a script's interpreter */
    enum rp_obstacle obstacle;
};

/* Never fails: what is wrong with a command shows when it is executed. */
void rp_program_inspect(struct rp_program *program, const char *command);

/* False when the preload library would keep it from starting as it does alone. */
bool rp_program_takes_preload(const struct rp_program *program);

/* If there is an obstacle, says it between `start` and `effect`, and then what to do. */
void rp_program_say_obstacle(const struct rp_program *program, const char *start,
                             const char *effect);

/* Says why exec failed with this errno value, and returns the exit status for that. */
int rp_program_explain_failure(const struct rp_program *program, const char *command, int cause);

/* Judged by the file's name, which may end in a version. */
bool rp_program_is_interpreter(const char *path);
bool rp_program_is_shell(const char *path);

#endif
