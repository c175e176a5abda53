/*
 * These write the parts of the man page and of bash's completion that come from the CLI's own
 * tables. main.c, a program with one thread, calls them during the build.
 */
#ifndef RP_TOOLS_DESCRIBE_DESCRIBE_H
#define RP_TOOLS_DESCRIBE_DESCRIBE_H

/* Both write to standard output. */
void rp_describe_for_man(void);
void rp_describe_for_bash(void);

#endif
