/* This macro gives libSystem's calls the results that base/sys.h promises, on any thread. */
#ifndef RP_BASE_DARWIN_CALL_H
#define RP_BASE_DARWIN_CALL_H

#include <errno.h>

/* The result of a call that gives -1 when it fails, or else -errno. Leaves errno as it was. */
#define RP_CALL(call)                                                                              \
    __extension__({                                                                                \
        int errno_before = errno;                                                                  \
        long call_result = (long)(call);                                                           \
        call_result = call_result == -1 ? -errno : call_result;                                    \
        errno = errno_before;                                                                      \
        call_result;                                                                               \
    })

#endif
