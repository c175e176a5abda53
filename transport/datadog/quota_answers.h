/*
 * sessions.json, in which a spool's services share what Datadog's quota service has said of each
 * RUM session. quota_check.c calls it on the uploader's thread. A file that cannot be read holds no
 * answers.
 */
#ifndef RP_TRANSPORT_DATADOG_QUOTA_ANSWERS_H
#define RP_TRANSPORT_DATADOG_QUOTA_ANSWERS_H

enum rp_quota_answer { RP_QUOTA_UNKNOWN, RP_QUOTA_ADMITTED, RP_QUOTA_REFUSED };

enum rp_quota_answer rp_quota_answers_find(const char *spool, const char *session);

/* Stores it if it can, but never undoes a refusal. Returns what was stored before. */
enum rp_quota_answer rp_quota_answers_store(const char *spool, const char *session,
                                            enum rp_quota_answer answer);

#endif
