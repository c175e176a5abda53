/*
 * Finds which container this process is in, as Datadog's Agent wants to be told. The datadog
 * protocol asks once, on the thread that resolves the destination.
 */
#ifndef RP_TRANSPORT_CONTAINER_H
#define RP_TRANSPORT_CONTAINER_H

/* Each is printable ASCII, and empty when it is not known. */
struct rp_container {
    char id[80], entity_id[96], external_env[1024];
};

/* `root` is put before /proc and /sys: "" but in tests. */
void rp_container_identify(const char *root, struct rp_container *container);

#endif
