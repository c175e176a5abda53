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

struct options_search {
    struct rp_text_options *chosen;
    bool is_of_enabled_copy;
    int copies_with_options;
};

static void copy_options(void *context, uintptr_t visit)
{
    struct options_search *search = context;
    struct rp_text_options options = {0};
    bool is_enabled = ((__typeof__(rp_app_options_visit) *)visit)(rp_text_options_take, &options);
    search->copies_with_options += options.has_any;
    bool is_better = is_enabled || (options.has_any && !search->is_of_enabled_copy);
    rp_text_options_free(is_better ? search->chosen : &options);
    if (is_better)
        *search->chosen = options;
    search->is_of_enabled_copy |= is_enabled;
}

bool rp_app_options_find(struct rp_text_options *options)
{
    struct options_search search = {.chosen = options};
    rp_copies_visit(RP_COPY_APP_OPTIONS, copy_options, &search);
    return search.is_of_enabled_copy || search.copies_with_options <= 1;
}
