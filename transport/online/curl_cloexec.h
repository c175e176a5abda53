/*
 * Makes libcurl's descriptors close on exec, so that they do not leak into the programs that a host
 * starts. Only client.c calls it, on the thread that creates the client or sends with it.
 */
#ifndef RP_TRANSPORT_ONLINE_CURL_CLOEXEC_H
#define RP_TRANSPORT_ONLINE_CURL_CLOEXEC_H

#include <curl/curl.h>

/* For CURLOPT_OPENSOCKETFUNCTION. */
curl_socket_t rp_curl_open_socket(void *unused, curlsocktype purpose,
                                  struct curl_sockaddr *address);

/* In place of curl_multi_init. */
CURLM *rp_curl_create_multi(void);

#endif
