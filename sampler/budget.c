#include "sampler/budget.h"

#include "base/clock.h"
#include "base/macros.h"

/* Savings pay for a burst, such as the first look at a thousand new threads. */
#define MAX_CREDIT_NS (100 * RP_MS)
#define MAX_DEBT_NS RP_SECOND
#define MAX_STRETCH 10000.0
#define MAX_STEP_UP 2.0
#define STEP_DOWN 0.7
#define DEAR_TICKS 1.25 /* they add so much to the load */

struct rp_budget rp_budget_start(void)
{
    return (struct rp_budget){.credit_ns = MAX_CREDIT_NS, .stretch = 1};
}

void rp_budget_charge(struct rp_budget *budget, struct rp_spending spending)
{
    int64_t allowed_ns = RP_MAX(1, spending.elapsed_ns / 50 + spending.host_cpu_ns / 200);
    int64_t credit_ns = budget->credit_ns + allowed_ns - spending.own_cpu_ns;
    budget->credit_ns = RP_MAX(-MAX_DEBT_NS, RP_MIN(credit_ns, MAX_CREDIT_NS));

    /* In debt, aim a little under the allowance, so that the debt is paid. */
    double load = (double)spending.own_cpu_ns / (double)allowed_ns / (credit_ns < 0 ? 0.9 : 1);
    /* Rarer ticks do not make new threads or rounds cheaper, and would only blind the sampler. */
    bool are_dear = load > DEAR_TICKS * budget->load_without_ticks;
    budget->load_without_ticks = spending.ticked ? 0 : load;
    if (credit_ns < 0 && load > 1)
        budget->stretch *= !spending.ticked ? 1 : are_dear ? RP_MIN(load, MAX_STEP_UP) : STEP_DOWN;
    else if (load < 1 && (credit_ns >= 0 || (spending.ticked && load < 0.5)))
        budget->stretch *= RP_MAX(load, STEP_DOWN);
    budget->stretch = RP_MAX(1, RP_MIN(budget->stretch, MAX_STRETCH));
}
