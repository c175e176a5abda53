/* Libraries never print. They log through their caller's callback, on the thread that logs. */
#ifndef RP_BASE_LOG_H
#define RP_BASE_LOG_H

#include "base/macros.h"

enum rp_log_level { RP_LOG_ERROR, RP_LOG_WARNING, RP_LOG_INFO, RP_LOG_DEBUG };

struct rp_logger {
    void (*write)(void *context, enum rp_log_level level, const char *message);
    void *context;
};

/* Does nothing when the logger or its callback is NULL. */
void rp_log(const struct rp_logger *logger, enum rp_log_level level, const char *format, ...)
    RP_PRINTF(3, 4);

#endif
