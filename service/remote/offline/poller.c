/* Without libcurl no poller starts, so each of these does what it does for NULL. */
#include "service/remote/poller.h"

#include "transport/network.h"

int rp_poller_start(const char *spool, const struct rp_remote_source *source,
                    struct rp_poller_hooks hooks, struct rp_poller **poller, struct rp_error *error)
{
    (void)spool, (void)hooks;
    *poller = NULL;
    return rp_network_require(source->server.label, error);
}

void rp_poller_resume(struct rp_poller *poller)
{
    (void)poller;
}

void rp_poller_hurry(struct rp_poller *poller)
{
    (void)poller;
}

void rp_poller_halt(struct rp_poller *poller)
{
    (void)poller;
}

void rp_poller_stop(struct rp_poller *poller)
{
    (void)poller;
}

bool rp_poller_await(struct rp_poller *poller, int64_t deadline_ns)
{
    (void)poller, (void)deadline_ns;
    return true;
}

void rp_poller_catch_up(struct rp_poller *poller, int64_t deadline_ns)
{
    (void)poller, (void)deadline_ns;
}
