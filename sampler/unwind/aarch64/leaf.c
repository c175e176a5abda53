/*
 * A thread that blocks in a leaf, such as syscall(), has its return address only in x30, which the
 * kernel does not give. The leaf's caller has saved its own, though, and that names the caller.
 */
#include "sampler/aarch64/scan.h"
#include "sampler/unwind/aarch64/frames.h"

#define REACH (16 * RP_KIB)
#define MAX_READ_FUNCTIONS 48
#define MAX_TAIL_CALLS 2
/* gcc saves registers at the bottom of a frame, below any debris. */
#define SAVED_REGISTERS_REACH (12 * RP_WORD)

struct search {
    struct rp_walk *walk;
    const struct rp_cfi *leaf;
    uint64_t sp;   /* the caller's */
    uint64_t slot; /* where the caller's return address is supposed to be */
    int read_functions;
    /* Those that can fit no later slot. Stale frames tend to repeat. */
    uint64_t dismissed[MAX_READ_FUNCTIONS];
    size_t dismissed_count;
    bool may_fit_later;
    /* The calls that fit. */
    uint64_t function, return_address;
    bool is_ambiguous;
};

/* Whether, during this call, its function would keep its own return address in the slot. */
static bool fits_slot(struct search *search, struct rp_site *site, bool by_name)
{
    const struct rp_cfi_row *row = &site->cfi.row;
    if (!site->has_cfi || row->rules[RP_REG_LR] != RP_RULE_AT_OFFSET)
        return false;
    uint64_t slot = search->sp + (uint64_t)row->cfa_operand + (uint64_t)row->operands[RP_REG_LR];
    bool is_exact = true;
    if (row->cfa_register != RP_REG_SP) {
        struct rp_locals locals = rp_site_locals(search->walk->sites, site);
        slot = search->sp + locals.size + RP_WORD;
        is_exact = locals.is_exact;
    }
    search->may_fit_later |= slot >= search->slot || !is_exact;
    return slot == search->slot || (!is_exact && by_name && slot < search->slot);
}

/* By name, or else through a pointer, a tail call or a stub that has been bound since. */
static bool calls_leaf(struct search *search, uint64_t return_address, bool by_name)
{
    struct rp_site *site = rp_walk_site(search->walk, return_address, true);
    if (by_name)
        return site->call.target == search->leaf->function_start &&
               fits_slot(search, site, by_name);
    if (!fits_slot(search, site, by_name))
        return false;
    struct rp_call call = rp_walk_bound_site(search->walk, return_address)->call;
    return call.kind == RP_CALL_INDIRECT || call.target == search->leaf->function_start ||
           rp_walk_jumps_into(search->walk, call.target, search->leaf);
}

static void note_call(struct search *search, uint64_t function, uint64_t return_address)
{
    search->is_ambiguous = search->return_address != 0;
    search->function = function;
    search->return_address = return_address;
}

/* Looks for calls to the leaf in the function at `start`, or else in those that it jumps to. */
static void search_function(struct search *search, uint64_t start, int tail_calls, bool by_name)
{
    const struct rp_site *site = rp_walk_site(search->walk, start, false);
    if (!site->has_cfi || site->cfi.function_size > RP_A64_LARGEST_SEARCHED_FUNCTION ||
        search->read_functions >= MAX_READ_FUNCTIONS)
        return;
    search->read_functions += by_name; /* the second round reads the same ones */
    uint64_t function = site->cfi.function_start, end = function + site->cfi.function_size;
    struct rp_a64_scan scan = {.memory = search->walk->sites->memory};
    for (uint64_t at = function; at < end; at += RP_A64_SIZE) {
        uint32_t code = rp_a64_code_at(&scan, at);
        if ((rp_a64_is_call(code) || rp_a64_is_indirect_call(code)) &&
            calls_leaf(search, at + RP_A64_SIZE, by_name))
            note_call(search, function, at + RP_A64_SIZE);
    }
    for (uint64_t at = function; at < end && tail_calls > 0 && !search->function;
         at += RP_A64_SIZE) {
        uint32_t code = rp_a64_code_at(&scan, at);
        uint64_t target = rp_a64_target(code, at);
        if (target && !rp_a64_is_call(code) && (target < function || target >= end))
            search_function(search, rp_a64_follow_stub(scan.memory, target), tail_calls - 1,
                            by_name);
    }
}

/* Keeps the frames only if they reach the root, or the limit on the way there. */
static bool try_walk(struct search *search, const struct rp_registers *registers,
                     enum rp_marker *root)
{
    struct rp_walk *walk = search->walk;
    size_t depth = walk->trace->count;
    if (walk->guesses++ >= RP_MAX_GUESSES)
        return false;
    walk->sought_function = 0;
    walk->is_stack_pointer_rough = false;
    *root = rp_walk_from(walk, *registers, true, 0);
    if (*root == RP_MARKER_NONE || *root == RP_MARKER_TRUNCATED)
        return true;
    walk->trace->count = depth;
    return false;
}

/* Whether the return address in the slot, of a call to `callee`, is that of the leaf's caller. */
static bool names_caller(struct search *search, uint64_t callee)
{
    for (size_t i = 0; i < search->dismissed_count; i++)
        if (search->dismissed[i] == callee)
            return false;
    search->function = search->return_address = 0;
    search->may_fit_later = false;
    /* Any call through a pointer may fit, so one by name comes first, even beyond a tail call. */
    for (int by_name = 1; by_name >= 0 && !search->function; by_name--)
        search_function(search, callee, MAX_TAIL_CALLS, by_name);
    if (!search->may_fit_later && search->dismissed_count < RP_COUNT(search->dismissed))
        search->dismissed[search->dismissed_count++] = callee;
    return search->function != 0;
}

static bool try_named_caller(struct search *search, enum rp_marker *root)
{
    struct rp_registers caller = {0};
    rp_register_set(&caller, RP_REG_SP, search->sp);
    rp_register_set(&caller, RP_REG_PC, search->return_address);
    if (rp_walk_site(search->walk, search->return_address, true)->cfi.row.cfa_register == RP_REG_FP)
        rp_register_set(&caller, RP_REG_FP, search->slot - RP_WORD);
    struct rp_frame *frame = &search->walk->trace->frames[1];
    search->walk->trace->count = 1;
    if (!try_walk(search, &caller, root))
        return false;
    /* The function is certain, but not the line, nor what was inlined there. */
    if (search->is_ambiguous)
        *frame = (struct rp_frame){frame->module, search->function, 1};
    return true;
}

/* Whether `registers`, at a call that `cfi` describes, lead to a caller of that function. */
static bool is_called_from_above(struct search *search, const struct rp_cfi *cfi,
                                 const struct rp_registers *registers)
{
    struct rp_walk *walk = search->walk;
    uint64_t cfa, word;
    if (cfi->row.rules[RP_REG_LR] != RP_RULE_AT_OFFSET ||
        rp_step_find_cfa(&walk->stepper, cfi, registers, &cfa) != RP_EVALUATED ||
        !rp_stack_read(walk->stepper.stack, cfa + (uint64_t)cfi->row.operands[RP_REG_LR], &word))
        return false;
    const struct rp_site *site = rp_walk_call_site(walk, rp_arch_strip(word), false);
    return site && (site->call.kind != RP_CALL_DIRECT || site->call.target == cfi->function_start ||
                    rp_walk_jumps_into(walk, site->call.target, cfi));
}

/* The leaf's caller was called through a pointer, so nothing names it or gives its frame's size. */
static bool try_above_lost_caller(struct search *search, uint64_t pc, enum rp_marker *root)
{
    struct rp_site *site = rp_walk_site(search->walk, pc, true);
    struct rp_cfi cfi = site->cfi;
    struct rp_locals locals = {0};
    if (cfi.row.cfa_register == RP_REG_FP)
        locals = rp_site_locals(search->walk->sites, site);
    struct rp_registers above;
    if (rp_walk_leave_record(search->walk, search->slot - RP_WORD, &above) &&
        above.value[RP_REG_FP] > search->slot && is_called_from_above(search, &cfi, &above) &&
        try_walk(search, &above, root))
        return true;
    above.known = 0;
    rp_register_set(&above, RP_REG_PC, pc);
    for (uint64_t sp = (search->slot | 15) + 1; sp - search->sp < REACH; sp += 16) {
        rp_register_set(&above, RP_REG_SP, sp);
        if (locals.is_exact)
            rp_register_set(&above, RP_REG_FP, sp + locals.size);
        if (is_called_from_above(search, &cfi, &above) && try_walk(search, &above, root))
            return true;
    }
    return false;
}

/* Whether a frame that was found returns to `pc`, from some other function than it called. */
static bool is_doubted(const struct rp_walk *walk, uint64_t pc)
{
    for (size_t i = 2; i < walk->trace->count; i++)
        if (walk->is_unconfirmed[i] && walk->trace->frames[i].address == pc - 1)
            return true;
    return false;
}

static bool has_doubts(const struct rp_walk *walk)
{
    for (size_t i = 2; i < walk->trace->count; i++)
        if (walk->is_unconfirmed[i])
            return true;
    return false;
}

static bool read_slot(struct search *search, uint64_t reach, uint64_t *word)
{
    if (search->slot - search->sp >= reach ||
        !rp_stack_read(search->walk->stepper.stack, search->slot, word))
        return false;
    *word = rp_arch_strip(*word);
    return true;
}

/*
 * Stale frames in the caller's locals may fit too. They lead to the true return address, which
 * does not call the last of them, so the search goes on to such addresses.
 */
static bool find_named_caller(struct search *search, enum rp_marker *root)
{
    bool is_found = false;
    uint64_t word;
    for (search->slot = search->sp; read_slot(search, REACH, &word); search->slot += RP_WORD) {
        if (is_found && !is_doubted(search->walk, word))
            continue;
        const struct rp_site *site = rp_walk_call_site(search->walk, word, false);
        if (!site || site->call.kind != RP_CALL_DIRECT ||
            !names_caller(search, rp_walk_bound_site(search->walk, word)->call.target))
            continue;
        is_found = try_named_caller(search, root);
        if (is_found && !has_doubts(search->walk))
            break;
    }
    return is_found;
}

/* Nothing can confirm this return address, so only the nearest one is tried. */
static bool find_lost_caller(struct search *search, enum rp_marker *root)
{
    uint64_t word;
    for (search->slot = search->sp; read_slot(search, SAVED_REGISTERS_REACH, &word);
         search->slot += RP_WORD) {
        const struct rp_site *site = rp_walk_call_site(search->walk, word, false);
        if (site)
            return site->call.kind == RP_CALL_INDIRECT && try_above_lost_caller(search, word, root);
    }
    return false;
}

enum rp_marker rp_walk_without_return_address(struct rp_walk *walk, struct rp_cfi leaf,
                                              uint64_t cfa)
{
    struct search search = {.walk = walk, .leaf = &leaf, .sp = cfa};
    struct rp_trace *trace = walk->trace;
    enum rp_marker root = RP_MARKER_UNKNOWN_CALLER;
    if (trace->count != 1 || find_named_caller(&search, &root))
        return root;
    walk->searched_callees = 0;
    walk->is_unconfirmed[trace->count] = false;
    trace->frames[trace->count++] = (struct rp_frame){.address = RP_LOST_FRAMES_ADDRESS};
    if (find_lost_caller(&search, &root))
        return root;
    trace->count--;
    return RP_MARKER_UNKNOWN_CALLER;
}
