"""Prometheus's own tool on the metrics and the runbook's alerts, and the runbook's comparison."""

import json
import re

from support.manual import pages
from support.service import record, serve_once

COST = "cohort:profiler_cpu_per_profiled_second:rate1h"


def runbook(words):
    (block,) = (block for block in pages.blocks("docs/guide/rollout.md") if words in block.text)
    return block


def promtool(sandbox, *arguments, **options):
    result = sandbox.run("promtool", *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def test_promtool_accepts_the_metrics_of_a_spool_with_any_name(sandbox):
    sandbox.spool = sandbox.folder / 'a"b\\c\nd\udcff'
    record(sandbox, "true").wait()
    serve_once(sandbox, None, "--metrics-file", "shop.prom")
    text = (sandbox.folder / "shop.prom").read_text()
    assert 'a\\"b\\\\c\\nd' in text
    promtool(sandbox, "check", "metrics", input=text)
    record(sandbox, "true", env={"RUMPROF_SPOOL": None, "RUMPROF_SERVICE": "a"}).wait()
    record(sandbox, "true", env={"RUMPROF_SPOOL": None, "RUMPROF_SERVICE": "b"}).wait()
    promtool(sandbox, "check", "metrics", input=sandbox.rumprof("status", "--prometheus").stdout)
    known = set(re.findall(r"^# TYPE (\w+)", text, re.M))
    assert set(re.findall(r"(?<![:\w])rumprof_\w+", runbook("alert:").text)) <= known
    assert known == {name for row in pages.table("docs/reference/service.md", "metric")
                     for name in re.findall(r"`(\w+)`", row[0])}


def machine(name, cohort, failing=0, clock="0+60", version=2, observer=0.3):
    """Ninety minutes of one process, a value a minute."""
    values = {'check_failing{check="uploads",': f"{failing}+0", "flags_version{": f"{version}+0",
              "status_timestamp_seconds{": clock}
    for metric, step in ("profiled", 60), ("profiler_cpu", 0.3), ("observer_cpu", observer):
        values[f'{metric}_seconds_total{{cohort="{cohort}",'] = f"0+{step}"
        values[f'{metric}_seconds_total{{cohort="wall",'] = "0+0"
    return [{"series": f'rumprof_{start}instance="{name}",spool="/s"}}', "values": f"{steps}x90"}
            for start, steps in values.items()]


def case(firing, cpu_cost=0.01, **trouble):
    def answer(expression, label, samples):
        return {"expr": expression, "eval_time": "90m", "exp_samples": [
            {"labels": f'{{{label}="{key}"}}', "value": value} for key, value in samples.items()]}

    return {"interval": "1m",
            "input_series": machine("a", "control") + machine("b", "cpu", **trouble),
            "promql_expr_test": [
                answer('count by (alertname) (ALERTS{alertstate="firing"})', "alertname",
                       dict.fromkeys(firing, 1)),
                answer(f"round(1000 * {COST})", "cohort",
                       {"control": 10, "cpu": round(1000 * cpu_cost)})]}


def test_each_alert_fires_for_its_own_trouble_and_none_on_a_healthy_fleet(sandbox):
    rules = runbook("alert:")
    (sandbox.folder / rules.file).write_text(rules.text)
    promtool(sandbox, "check", "rules", rules.file)
    (sandbox.folder / "cases.yml").write_text(json.dumps({"rule_files": [rules.file], "tests": [
        case([]), case(["RumprofNeedsAPerson"], failing=1),
        case(["RumprofServiceIsSilent"], clock="0+0"), case(["RumprofFlagsLag"], version=1),
        case(["RumprofCpuCohortCostsMore"], 0.02, observer=0.9)]}))
    promtool(sandbox, "test", "rules", "cases.yml")
