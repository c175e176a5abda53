#include "flags/install.h"

#include "flags/rollout.h"
#include "flags/sampling.h"
#include "flags/service_file.h"

#define KIND "install"

static struct rp_id_hashes hash(const char *id)
{
    return (struct rp_id_hashes){rp_sampling_seed_of_text(id), rp_rollout_position(id)};
}

void rp_install_remember(const char *spool, const char *service, const char *install_id)
{
    char path[PATH_MAX];
    struct rp_id_hashes hashes = hash(install_id ? install_id : "");
    rp_service_file_path(path, spool, KIND, service);
    rp_service_file_write(path, install_id ? &hashes : NULL, sizeof hashes);
}

struct rp_id_hashes rp_install_recall(const char *spool, const char *service)
{
    char path[PATH_MAX], id[RP_DEFAULT_INSTALL_ID_SIZE];
    struct rp_id_hashes hashes;
    rp_service_file_path(path, spool, KIND, service);
    if (rp_service_file_read(path, &hashes, sizeof hashes) == sizeof hashes)
        return hashes;
    rp_rollout_default_install_id(id, service);
    return hash(id);
}
