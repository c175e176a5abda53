#include "sdk/settings/app_identity.h"

#include "base/copies.h"
#include "sdk/settings/text_options.h"

struct search {
    struct rp_app_identity *identity;
    bool has_library;
};

static void ask_copy(void *context, uintptr_t describe)
{
    struct search *search = context;
    search->has_library = true;
    ((__typeof__(rp_app_identity_describe) *)describe)(search->identity);
}

bool rp_app_identity_find(struct rp_app_identity *identity)
{
    *identity = (struct rp_app_identity){0};
    struct search search = {identity, false};
    rp_copies_visit(RP_COPY_APP_IDENTITY, ask_copy, &search);
    return search.has_library;
}

static void copy_options(void *options, uintptr_t visit)
{
    ((__typeof__(rp_app_options_visit) *)visit)(rp_text_options_take, options);
}

void rp_app_options_find(struct rp_text_options *options)
{
    rp_copies_visit(RP_COPY_APP_OPTIONS, copy_options, options);
}
