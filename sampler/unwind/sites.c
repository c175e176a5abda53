#include "sampler/unwind/sites.h"

#include "base/macros.h"
#include "base/random.h"

static uint16_t *chain_of(struct rp_sites *sites, uint64_t address, bool is_return)
{
    return &sites->by_hash[rp_mix64(2 * address + is_return) % RP_COUNT(sites->by_hash)];
}

/* Takes the oldest entry out of its chain, and puts it at the head of `chain`. */
static struct rp_site *reuse_oldest(struct rp_sites *sites, uint16_t *chain)
{
    uint16_t index = sites->next;
    sites->next = (index + 1) % RP_CACHED_SITES;
    struct rp_site *site = &sites->cache[index];
    uint16_t *link = chain_of(sites, site->address, site->is_return);
    while (*link != 0 && *link != index + 1)
        link = &sites->links[*link - 1];
    if (*link != 0)
        *link = sites->links[index];
    sites->links[index] = *chain;
    *chain = index + 1;
    return site;
}

static bool find_in_file(struct rp_memory *tables, uint64_t header, uint64_t bias, uint64_t address,
                         struct rp_cfi *cfi)
{
    if (!rp_cfi_find(tables, header, address - bias, cfi))
        return false;
    cfi->function_start += bias;
    return true;
}

static bool find_cfi(struct rp_sites *sites, const struct rp_module *module, uint64_t address,
                     struct rp_cfi *cfi)
{
    struct rp_memory *tables = module->tables;
    uint64_t bias = module->record.bias;
    if (tables ? find_in_file(tables, module->eh_frame_hdr, bias, address, cfi)
               : rp_cfi_find(sites->memory, module->eh_frame_hdr, address, cfi))
        return true;
    struct rp_index_finder *finder = sites->index_finder;
    uint64_t header = finder ? finder->find(finder, module, &tables) : 0;
    return find_in_file(tables, header, bias, address, cfi);
}

struct rp_site *rp_sites_find(struct rp_sites *sites, const struct rp_module *module,
                              uint64_t address, bool is_return)
{
    /* Generated code changes without notice. */
    struct rp_site *site = &sites->uncached;
    if (module) {
        uint16_t *chain = chain_of(sites, address, is_return);
        for (uint16_t link = *chain; link != 0; link = sites->links[link - 1]) {
            site = &sites->cache[link - 1];
            if (site->address == address && site->module_serial == module->serial &&
                site->is_return == is_return)
                return site;
        }
        site = reuse_oldest(sites, chain);
    }
    *site = (struct rp_site){
        .address = address,
        .module_serial = module ? module->serial : 0,
        .is_return = is_return,
        .may_derive_rules = !module || module->may_derive_rules,
    };
    site->has_cfi = module && find_cfi(sites, module, address - is_return, &site->cfi);
    if (is_return)
        site->call = rp_arch_call_before(sites->memory, address);
    site->is_root =
        is_return && !site->has_cfi && sites->is_root && sites->is_root(sites->memory, address);
    rp_site_complete(sites, site);
    return site;
}

struct rp_locals rp_site_locals(struct rp_sites *sites, struct rp_site *site)
{
    uint64_t start = site->cfi.function_start;
    if (!site->has_locals)
        site->locals = rp_arch_locals(sites->memory, start, start + site->cfi.function_size,
                                      start + site->cfi.frame_setup);
    site->has_locals = true;
    return site->locals;
}
