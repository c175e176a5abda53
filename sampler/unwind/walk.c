#include "sampler/unwind/walk.h"

#define FIXED_FRAME_REACH (32 * RP_WORD) /* covers arguments passed on the stack */
#define FREE_FRAME_REACH (96 * RP_KIB)
#define LOADER_START_SIZE 256
#define MAX_SEARCHED_CALLEES 64
/* Tables that omit a saved frame pointer need one for each frame, on the sampler's small stack. */
#define MAX_NESTED_SEARCHES 48

static enum rp_marker stack_ran_out(const struct rp_walk *walk)
{
    return walk->stepper.stack->is_cut ? RP_MARKER_TRUNCATED : RP_MARKER_UNKNOWN_CALLER;
}

static bool is_signal_trampoline(const struct rp_site *site)
{
    return site->has_cfi && site->cfi.is_signal_frame;
}

/* Only a call, or the kernel as it starts a signal handler, leaves a return address. */
static bool may_be_returned_to(const struct rp_site *site)
{
    return site->call.kind != RP_CALL_NONE || is_signal_trampoline(site);
}

const struct rp_site *rp_walk_call_site(struct rp_walk *walk, uint64_t address, bool anywhere)
{
    bool is_doubtful;
    const struct rp_module *module = rp_modules_find(walk->modules, address - 1, &is_doubtful);
    if (!module && !anywhere)
        return NULL;
    const struct rp_site *site = rp_sites_find(walk->sites, module, address, true);
    return may_be_returned_to(site) ? site : NULL;
}

struct rp_site *rp_walk_site(struct rp_walk *walk, uint64_t address, bool is_return)
{
    bool is_doubtful;
    const struct rp_module *module =
        rp_modules_find(walk->modules, address - is_return, &is_doubtful);
    return rp_sites_find(walk->sites, module, address, is_return);
}

bool rp_walk_has_cfi_at(struct rp_walk *walk, uint64_t address, uint64_t *function_start)
{
    const struct rp_site *site = rp_walk_site(walk, address, false);
    *function_start = site->cfi.function_start;
    return site->has_cfi;
}

struct rp_site *rp_walk_bound_site(struct rp_walk *walk, uint64_t return_address)
{
    struct rp_call call = rp_walk_site(walk, return_address, true)->call;
    uint64_t start;
    /* Until it is bound, a stub leads into the PLT, and not to the start of a function. */
    bool may_be_unbound = call.stub != call.target &&
                          !(rp_walk_has_cfi_at(walk, call.target, &start) && start == call.target);
    struct rp_site *site = rp_walk_site(walk, return_address, true);
    if (may_be_unbound)
        site->call = rp_arch_call_before(walk->sites->memory, return_address);
    return site;
}

/* From the strongest evidence that a word is the frame's return address to the weakest. */
enum evidence { WHERE_THE_PROLOGUE_SAYS, CALLS_THIS_FUNCTION, LEADS_TO_THE_ROOT };

bool rp_walk_jumps_into(struct rp_walk *walk, uint64_t callee, const struct rp_cfi *cfi)
{
    struct rp_sites *sites = walk->sites;
    const struct rp_site *site = rp_walk_site(walk, callee, false);
    return site->has_cfi && walk->searched_callees++ < MAX_SEARCHED_CALLEES &&
           rp_arch_jumps_into(sites->memory, callee,
                              site->cfi.function_start + site->cfi.function_size,
                              cfi->function_start, cfi->function_size);
}

static bool is_candidate(struct rp_walk *walk, const struct rp_site *site, enum evidence evidence,
                         const struct rp_cfi *cfi, bool is_exact)
{
    if (!site)
        return false;
    if (evidence == CALLS_THIS_FUNCTION)
        return site->call.target == cfi->function_start;
    return is_exact || site->call.kind == RP_CALL_INDIRECT ||
           (site->call.target != cfi->function_start &&
            rp_walk_jumps_into(walk, site->call.target, cfi));
}

/*
 * A blocked thread gives no frame pointer. Skips the locals, which may hold stale frames, and looks
 * for the return address above them.
 */
static enum rp_marker search_caller(struct rp_walk *walk, const struct rp_cfi *cfi,
                                    struct rp_locals locals, const struct rp_registers *registers)
{
    struct rp_return_slot place = rp_walk_return_slot(cfi);
    uint64_t first = registers->value[RP_REG_SP] + locals.size + place.above_locals;
    size_t depth = walk->trace->count;
    for (enum evidence evidence = locals.is_exact ? WHERE_THE_PROLOGUE_SAYS : CALLS_THIS_FUNCTION;
         evidence <= LEADS_TO_THE_ROOT; evidence++) {
        /* One spare word: clang aligns a frame with a push. */
        uint64_t reach = evidence == WHERE_THE_PROLOGUE_SAYS ? 2 * RP_WORD
                         : locals.is_exact                   ? FIXED_FRAME_REACH
                                                             : FREE_FRAME_REACH;
        uint64_t word;
        for (uint64_t slot = first;
             slot - first < reach && rp_stack_read(walk->stepper.stack, slot, &word);
             slot += RP_WORD) {
            word = rp_arch_strip(word);
            bool anywhere = evidence == WHERE_THE_PROLOGUE_SAYS;
            const struct rp_site *site = rp_walk_call_site(walk, word, anywhere);
            if (site && evidence == CALLS_THIS_FUNCTION && site->call.target != cfi->function_start)
                site = rp_walk_bound_site(walk, word);
            if (!is_candidate(walk, site, evidence, cfi, locals.is_exact))
                continue;
            if (walk->guesses++ >= (anywhere ? MAX_NESTED_SEARCHES : RP_MAX_GUESSES))
                return anywhere ? RP_MARKER_TRUNCATED : RP_MARKER_UNKNOWN_CALLER;
            struct rp_registers caller;
            rp_step_restore(&walk->stepper, cfi, registers, slot + place.below_cfa, &caller);
            rp_register_set(&caller, RP_REG_PC, word);
            walk->sought_function = anywhere ? 0 : cfi->function_start;
            /* Stale frames that this function's own calls left lead back into it. */
            enum rp_marker root = rp_walk_from(
                walk, caller, true, evidence == LEADS_TO_THE_ROOT ? cfi->function_start : 0);
            bool is_whole = root == RP_MARKER_NONE || root == RP_MARKER_TRUNCATED;
            if (is_whole || (evidence != LEADS_TO_THE_ROOT && walk->trace->count > depth + 1))
                return root;
            walk->trace->count = depth;
        }
    }
    return stack_ran_out(walk);
}

static void add_frame(struct rp_walk *walk, struct rp_module *module, uint64_t address,
                      uint64_t function_start)
{
    walk->trace->frames[walk->trace->count++] = (struct rp_frame){
        module, address, function_start ? (uint32_t)(address - function_start + 1) : 0};
}

/* No call left this return address. makecontext plants a function's start as a fibre's root. */
static enum rp_marker end_at_planted_address(struct rp_walk *walk, struct rp_module *module,
                                             uint64_t pc)
{
    uint64_t start;
    if (!module || !rp_walk_has_cfi_at(walk, pc, &start) || start != pc)
        return RP_MARKER_UNKNOWN_CALLER;
    add_frame(walk, module, pc, start);
    return RP_MARKER_NONE;
}

enum rp_marker rp_walk_from(struct rp_walk *walk, struct rp_registers registers, bool is_return,
                            uint64_t forbidden_function)
{
    struct rp_sites *sites = walk->sites;
    size_t depth = walk->trace->count;
    uint64_t sought = walk->sought_function, callee = sought;
    bool is_linked = false; /* this frame was reached through generated code's frame pointer */
    while (walk->trace->count < RP_MAX_FRAMES) {
        uint64_t pc = registers.value[RP_REG_PC], sp = registers.value[RP_REG_SP], cfa;
        bool is_doubtful;
        struct rp_module *module = rp_modules_find(walk->modules, pc - is_return, &is_doubtful);
        if (is_doubtful)
            return RP_MARKER_UNLOADED_LIBRARY;
        struct rp_site *site = rp_sites_find(sites, module, pc, is_return);
        bool is_trampoline = is_signal_trampoline(site);
        /* An interpreter in generated code, such as HotSpot's, pushes its own return addresses. */
        uint8_t byte;
        if (is_return && !may_be_returned_to(site) &&
            !(is_linked && !module && rp_memory_read_all(sites->memory, pc, &byte, 1)))
            return end_at_planted_address(walk, module, pc);
        /* Stale frames end at the true return address, which does not call the last of them. */
        if (sought != 0 && site->call.target == sought && callee != sought) {
            walk->trace->count = depth;
            return RP_MARKER_UNKNOWN_CALLER;
        }
        walk->is_unconfirmed[walk->trace->count] =
            site->call.kind == RP_CALL_DIRECT && callee != 0 && site->call.target != callee;
        callee = site->has_cfi ? site->cfi.function_start : 0;
        is_linked = !module;

        if (!site->has_cfi) {
            add_frame(walk, module, pc - is_return, 0);
            if (site->is_root || (module && pc - module->loader_entry < LOADER_START_SIZE))
                return RP_MARKER_NONE;
            if (!rp_walk_step_without_tables(walk, site, &registers, is_return))
                return RP_MARKER_UNKNOWN_CALLER;
            is_return = true;
            continue;
        }

        const struct rp_cfi *cfi = &site->cfi;
        walk->is_stack_pointer_rough = false;
        if (cfi->function_start == forbidden_function)
            return RP_MARKER_UNKNOWN_CALLER;
        add_frame(walk, module, pc - (is_return && !is_trampoline), cfi->function_start);
        if (cfi->row.rules[cfi->return_register] == RP_RULE_UNDEFINED)
            return RP_MARKER_NONE;
        enum rp_evaluation found = rp_step_find_cfa(&walk->stepper, cfi, &registers, &cfa);
        if (found == RP_NEEDS_REGISTER) {
            struct rp_cfi kept = *cfi;
            return search_caller(walk, &kept, rp_site_locals(sites, site), &registers);
        }
        if (found != RP_EVALUATED)
            return stack_ran_out(walk);
        struct rp_registers caller;
        rp_step_restore(&walk->stepper, cfi, &registers, cfa, &caller);
        if (!is_return && !rp_register_known(&caller, RP_REG_PC) &&
            cfi->row.rules[cfi->return_register] == RP_RULE_UNCHANGED)
            return rp_walk_without_return_address(walk, *cfi, cfa);
        if (!rp_register_known(&caller, RP_REG_PC) || !rp_register_known(&caller, RP_REG_SP))
            return stack_ran_out(walk);
        if (!is_trampoline && is_return && caller.value[RP_REG_SP] <= sp)
            return RP_MARKER_UNKNOWN_CALLER;
        /* Coroutine libraries end a stack with a null return address. */
        if (caller.value[RP_REG_PC] == 0 && walk->guesses == 0)
            return RP_MARKER_NONE;
        registers = caller;
        is_return = !is_trampoline;
    }
    return RP_MARKER_TRUNCATED;
}
