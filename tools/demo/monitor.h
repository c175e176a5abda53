/*
 * This is the demo app's RUM SDK, in miniature. app.c calls it on its UI thread. A failure ends the
 * app, so that the demo shows it.
 */
#ifndef RP_TOOLS_DEMO_MONITOR_H
#define RP_TOOLS_DEMO_MONITOR_H

void monitor_start(const char *endpoint, const char *application_id, const char *session_id);
void monitor_show_view(const char *name);
void monitor_begin_operation(const char *name);
void monitor_end_operation(void);

/* Runs a step of the UI thread, in which rumprof finds a hang if it takes too long. */
void monitor_run(void (*step)(void));

/* Returns once everything has been uploaded. */
void monitor_stop(void);

#endif
