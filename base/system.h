/*
 * Each OS implements this in its own folder: its clock, its customary folders, and the program's
 * name and environment. The settings are read through it, on the thread that starts rumprof.
 */
#ifndef RP_BASE_SYSTEM_H
#define RP_BASE_SYSTEM_H

#include <limits.h>
#include <time.h>

/* Never set back, and still while the machine sleeps. */
extern const clockid_t rp_system_monotonic_clock;

/* Where programs keep their files. Those in the home folder begin with a slash. */
extern const struct rp_system_folders {
    const char *config_in_home, *state_in_home, *config;
} rp_system_folders;

/* The name of this program's file, without its folder. */
const char *rp_system_program_name(void);

/* The path of that file, with no symbolic link in it. Empty when the system does not tell. */
void rp_system_executable(char path[PATH_MAX]);

/* NULL when the variable is unset, or this program runs setuid. */
const char *rp_system_variable(const char *name);

/* The address of `environ`. */
char ***rp_system_environment(void);

#endif
