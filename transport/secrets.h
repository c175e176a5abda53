/*
 * Reads credentials from the caller, from a variable, or from the file that the variable's _FILE
 * twin names. It is called when a destination is resolved or the local intake starts, and on the
 * uploader's thread to pick up a rotated key.
 */
#ifndef RP_TRANSPORT_SECRETS_H
#define RP_TRANSPORT_SECRETS_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

#define RP_BASIC_AUTH_VARIABLE "RUMPROF_BASIC_AUTH"
#define RP_HEADERS_VARIABLE "RUMPROF_HEADERS"
#define RP_SECRET_SIZE 4096

enum rp_secret_kind { RP_SECRET_KEY, RP_SECRET_BASIC_AUTH, RP_SECRET_HEADERS, RP_SECRET_KINDS };

/* Never log or store `text`. */
struct rp_secret {
    const char *variable;      /* a constant, for messages */
    const char *file_option;   /* how a file was named, if not by VARIABLE_FILE */
    char text[RP_SECRET_SIZE]; /* a key; USER:PASSWORD in base64; lines of "Name: value\n" */
    char file[PATH_MAX];       /* where it came from, or empty */
};

/* Where to look, in this order and then in VARIABLE_FILE. The first two may be NULL. */
struct rp_secret_source {
    const char *text, *file, *variable;
    const char *file_option; /* what messages call `file` */
    bool skips_variables;    /* `variable` is only for messages */
};

/* A pipe can be read only once, and a descriptor's number may come to mean another file. */
bool rp_can_be_read_again(const char *path);

/* Without reading any file. */
bool rp_secret_is_set(struct rp_secret_source source);

/* Finding none is a success that leaves the text empty. */
int rp_secret_read(struct rp_secret *secret, enum rp_secret_kind kind,
                   struct rp_secret_source source, struct rp_error *error);

/* Reads its file again, if it has one. A failure changes nothing. */
int rp_secret_reload(struct rp_secret *secret, enum rp_secret_kind kind, struct rp_error *error);

/* False when there is none, or only the header that names a tenant. */
bool rp_secret_needs_encryption(const struct rp_secret *secret, enum rp_secret_kind kind);

#endif
