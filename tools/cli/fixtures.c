#include "tools/cli/commands.h"
#include "tools/fixtures/fixture.h"
#include "tools/report/cells.h"

static int run_fixtures(const struct rp_invocation *invocation)
{
    const char *folder = invocation->operands[0];
    if (!*folder)
        return rp_cli_fail(RP_EXIT_USAGE, "the folder's name is empty");
    for (size_t i = 0; i < rp_scenario_count; i++) {
        struct rp_error error;
        if (rp_fixture_write(&rp_scenarios[i], folder, &error) != 0)
            return rp_cli_fail(RP_EXIT_FAILED, "%s", error.message);
        rp_print_line(stdout, "%s/%-13s %s", folder, rp_scenarios[i].name, rp_scenarios[i].summary);
    }
    return RP_EXIT_OK;
}

const struct rp_command rp_fixtures_command = {
    .name = "fixtures",
    .usage = "DIR",
    .summary = "write uploads with known totals, for testing a backend",
    .description =
        "Writes seven uploads, each in a folder of DIR, with the same bytes every time. A folder\n"
        "holds request.http, the parts of that request, and what a backend should find in it:\n"
        "totals.json, and expected_profile.json for prof-correctness.\n"
        "`rumprof send DIR --fresh --endpoint URL` uploads them all.\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_fixtures,
};
