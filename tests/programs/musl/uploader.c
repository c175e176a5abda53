/* An app with the light service, whose own uploader writes each profile to a file. */
#include <rumprof_service.h>

#include "../hazards/host.h"

static enum rumprof_upload_result save(void *path, const struct rumprof_upload *upload)
{
    FILE *file = fopen(path, "wx");
    CHECK(file && fwrite(upload->pprof, upload->pprof_size, 1, file) == 1 && fclose(file) == 0);
    puts(upload->event);
    return RUMPROF_UPLOAD_TAKEN;
}

static void upload(void)
{
    struct rumprof_service *service;
    struct rumprof_service_options options = {
        .size = sizeof options, .upload = save, .upload_context = arguments[0]};
    CHECK(rumprof_service_start(&options, &service) == 0);
    work();
    CHECK(rumprof_disable() == 0);
    CHECK(rumprof_service_stop(service, 30000) == 0);
}

SCENARIOS(SCENARIO(upload))
