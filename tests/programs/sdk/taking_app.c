/* Empties a spool through the upload callback, into the current folder. Exits with the errno. */
#include <stdio.h>
#include <stdlib.h>

#include "sdk/include/rumprof_service.h"

static void complain(void *context, enum rumprof_log_level level, const char *message)
{
    if (level <= RUMPROF_LOG_WARNING)
        fprintf(context, "%s\n", message);
}

static enum rumprof_upload_result save(void *context, const struct rumprof_upload *upload)
{
    (void)context;
    FILE *file = fopen(upload->pprof_name, "wx");
    if (!file || fwrite(upload->pprof, upload->pprof_size, 1, file) != 1 || fclose(file) != 0)
        abort();
    return RUMPROF_UPLOAD_TAKEN;
}

int main(void)
{
    struct rumprof_service_options options = {.size = sizeof options,
                                              .log = complain,
                                              .log_context = stderr,
                                              .upload = getenv("WITHOUT_CALLBACK") ? NULL : save};
    struct rumprof_service *service;
    int result = rumprof_service_start(&options, &service);
    return -(result != 0 ? result : rumprof_service_stop(service, 30000));
}
