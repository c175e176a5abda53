"""Holds our unwinder to the calls that single steps show. See tests/programs/step_oracle.c."""

import json

from support import programs


def compare(sandbox, bursts, steps, *command):
    """Requires that no stack is wrong. Returns the two tallies, and the stacks that were cut."""
    oracle = programs.build("step_oracle.c", f"-I{programs.ROOT}/sampler/x86_64",
                            programs.BUILD / "librumprof.a")
    result = sandbox.run(oracle, bursts, steps, *command)
    assert result.returncode == 0, result.stderr[:2500]
    counts = json.loads(result.stdout)
    wrong = result.stderr[result.stderr.find("wrong"):][:2500]
    assert counts["running"]["wrong"] == counts["blocked"]["wrong"] == 0, wrong
    return counts["running"], counts["blocked"], result.stderr[:2500]
