/*
 * A setup is one start's settings, from the environment, the plists and the app's options.
 * profiler.c makes it on the host's thread, and the sampler's then reads its config.
 */
#ifndef RP_SDK_HOST_SETUP_H
#define RP_SDK_HOST_SETUP_H

#include "rumprof.h"
#include "sampler/plan.h"
#include "sdk/host/flag_watch.h"
#include "sdk/settings/settings.h"
#include "sdk/settings/text_options.h"

#define RP_WATCH_NOTES ((size_t)RP_WATCHED_FILES * RP_MAX_FILE_PROBLEMS)
#define RP_MAX_SETUP_NOTES (RP_WATCH_NOTES + 16)

/* It holds copies, since hosts overwrite their environment and arguments. */
struct rp_setup {
    struct rp_settings settings;
    struct rp_sampler_config config; /* points into the rest */
    struct rp_sampler_config
        own_config; /* without the tags of DD_* variables; zero if none has any */
    rp_tags own_tags;
    struct rp_options options;          /* only while the start lasts */
    struct rumprof_options app_options; /* likewise, but for the log */
    struct rp_text_options texts;       /* for the fields that it leaves at zero */
    struct rp_logger logger;            /* to the app's callback, and into the notes */
    struct rp_logger app_logger;        /* to the callback alone */
    struct rp_flag_watch watch;
    char *install_id;
    char process_name[NAME_MAX + 1];
    char home[PATH_MAX];
    char run_id[RP_UUID_SIZE];
    char *notes[RP_MAX_SETUP_NOTES]; /* the watch's problems, and then copies of the rest */
};

/*
 * `app` may be NULL. Changes no spool. What is wrong is logged and left at its default; the result
 * is then -EINVAL or -ENOTSUP. *setup is NULL only for -ENOMEM.
 */
int rp_setup_new(const struct rumprof_options *app, enum rp_role role,
                 const struct rp_flag_memory *memory, struct rp_setup **setup);

int rp_setup_prepare_spool(struct rp_setup *setup);

/* Gives the prepared spool the one path that every spelling of it leads to. */
void rp_setup_resolve_spool(struct rp_setup *setup);

/* Reads the flags with the prepared spool. Every setup that is to be used needs it. */
void rp_setup_read_flags(struct rp_setup *setup);

/* Writes the application's flags to the spool, which opts the next launch in. */
void rp_setup_opt_in(struct rp_setup *setup);

/* The one that was given, or else this program's if that exists. Creates nothing. */
bool rp_setup_find_spool(const struct rp_setup *setup, char spool[PATH_MAX]);

/* Takes the application's flags from that spool, and uses them up. */
bool rp_setup_take_opt_in(struct rp_setup *setup);

/* Being preloaded is a request to profile. Being linked is not. */
bool rp_is_preloaded(void);

/* Joins the `rumprof run` that started this process, if any. False when that run is over. */
bool rp_setup_join_run(struct rp_setup *setup);

/* A child has another name, and may start in another folder. Call it once. */
void rp_setup_pass_to_children(const struct rp_setup *setup);

/* Accepts NULL. */
void rp_setup_free(struct rp_setup *setup);

#endif
