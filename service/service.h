/*
 * The service exports a spool's windows to its outbox, uploads the outbox, and fetches the remote
 * flags. librumprof-service, `rumprof run` and `rumprof service` start and control it from their
 * own threads. It works on up to three threads, which block every signal, and its descriptors close
 * on exec.
 */
#ifndef RP_SERVICE_SERVICE_H
#define RP_SERVICE_SERVICE_H

#include "service/service_types.h"

struct rp_service;

/* Prepares the spool and starts work. Everything in the options is copied. */
int rp_service_start(const struct rp_service_options *options, struct rp_service **service,
                     struct rp_error *error);

/*
 * Exports every finished window and tries the outbox at once. The deadline is on rp_monotonic_ns.
 * Returns 0 when nothing is left to do, else -EAGAIN: at the deadline, after a few failed attempts,
 * or once uploads are halted. -ECANCELED, without waiting, while consent or conditions forbid them.
 */
int rp_service_flush(struct rp_service *service, int64_t deadline_ns);

/* Fetches the remote flags now, and does not wait for them. */
void rp_service_hurry_flags(struct rp_service *service);

/*
 * Waits for the first fetch of the remote flags. False if it failed, which was logged, or has not
 * ended. True when there is nothing to fetch, or consent or conditions forbid it.
 */
bool rp_service_await_flags(struct rp_service *service, int64_t deadline_ns);

/* From any thread: abandons the requests in progress, and nothing more is uploaded or fetched. */
void rp_service_halt_uploads(struct rp_service *service);

/* From any thread: the same, and exports stop too, so that a flush returns soon. */
void rp_service_interrupt(struct rp_service *service);

/*
 * Ends the service and frees it. With a run_id, all of that run's windows reach on_profile however
 * long that takes, those that are still being written too. Everything else, uploads above all, is
 * abandoned at the deadline, or after a few failed attempts, and stays in the spool.
 * `report` may be NULL.
 */
void rp_service_finish(struct rp_service *service, int64_t deadline_ns,
                       struct rp_service_report *report);

#endif
