"""Prometheus's own tool on the metrics and the runbook's alerts, and the runbook's comparison."""

import json
import re

from support import windows
from support.local_intake import LocalIntake
from support.manual import pages
from support.manual.shell import is_shown_by
from support.service import metrics, record, serve_once
from support.windows import BLOCKED, MS, SECOND, Window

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


def test_the_runbook_compares_the_cost_of_the_cohorts(sandbox, monkeypatch):
    serve_once(sandbox, None)
    costs_ms = [("control", 280), ("control", 300), ("control", 320),
                ("cpu", 286), ("cpu", 306), ("cpu", 326)]
    for number, (cohort, cost_ms) in enumerate(costs_ms):
        monkeypatch.setattr(windows, "RUNTIME_ID", windows.RUNTIME_ID[:-1] + str(number))
        window = Window(60 * SECOND, sequence=1, cpu_time=cohort == "cpu")
        for tag in "service:shop", f"profiling_cohort:{cohort}":
            window.add("tag", tag)
        window.state(window.thread(7, "main"), 0, BLOCKED, "rest")
        window.save(sandbox.spool / "windows", profiler_cpu_ns=60 * MS,
                    observer_cpu_ns=(cost_ms - 60) * MS)
    intake = LocalIntake(sandbox)
    assert serve_once(sandbox, intake.endpoint, "--spool-age", "3650d").returncode == 0
    ((command, shown),) = runbook("rumprof diff").commands
    result = sandbox.run("bash", "-eo", "pipefail", "-c", runbook("$INTAKE").text + command, env={
        "INTAKE": intake.url, "PATH": f"{sandbox.cli.parent}:{sandbox.env['PATH']}"})
    assert result.returncode == 0 and is_shown_by(result.stdout, shown), result
    assert float(re.search(r"±([\d.]+) points", result.stdout)[1]) > 0.01, "within its margin"
    kept = metrics(sandbox)
    assert [round(100 * (kept["profiler_cpu_seconds_total", cohort]
                         + kept["observer_cpu_seconds_total", cohort])
                  / kept["profiled_seconds_total", cohort], 2)
            for cohort in ("control", "cpu")] == [0.5, 0.51]
