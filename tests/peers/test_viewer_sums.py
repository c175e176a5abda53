"""For any selection, the page's parts add up, no share passes 100%, and `top` says the same."""

import json
import random
import urllib.parse

import pytest

from support.pprof import CPU, WALL
from support.validation import MS, SECOND, START, save
from support.why import Story

CALLS = {"running": ["", ";malloc"], "queued": [""], "poll": [";poll"], "disk": [";fsync"],
         "sleep": [";nanosleep"], "network": [";recv"]}
SEED, SELECTIONS = 0, 7
NAMES = ["ui", "io", "pool"]
# Goes to each tab, and reads every figure and every share on it.
READ = """
    const shares = [], all = selector => [...document.querySelectorAll(selector)];
    const figures = element => [...element.querySelectorAll('data')].map(data => +data.value);
    const rows = selector => all(selector).map(row => [
        [...row.querySelectorAll('.name')].map(name => name.textContent), figures(row)]);
    const table = '#panel .card:has(.switch) tbody tr', [selection] = arguments, read = {shares};
    function visit(more) {
        history.replaceState(null, '', `#${selection}&${more}`);
        dispatchEvent(new PopStateEvent('popstate'));
        shares.push(...document.body.innerText.match(/[\\d.]+(?=%)/g) || []);
    }
    visit('tab=flames');
    read.totals = figures(document.getElementById('summary'));
    read.computing = rows('#culprits-cpu button');
    visit('tab=functions');
    read.self = rows(table);
    visit('tab=functions&scope=total&function=main');
    read.total = rows(table);
    read.callees = rows('#callees tbody tr');
    return read;
"""


def windows(chance):
    """With and without states or CPU time, and with CPU time beyond its sample's wall time."""
    kinds = [(True, [WALL, CPU]), (False, [WALL, CPU]), (True, [WALL])]
    for process, (has_states, types) in enumerate(kinds, 1):
        for second in range(2):
            story = Story(process, has_states, types=types, start=START + second * SECOND,
                          duration=SECOND)
            story.message.comment.append(story.string(f"#tag=version:{process % 2}"))
            for number, name in enumerate(NAMES):
                steps = []
                for activity in chance.choices(list(CALLS), k=10):
                    path = chance.choices(["load", "draw", "parse"], k=chance.randrange(3))
                    stack = ";".join(["main", *path]) + chance.choice(CALLS[activity])
                    steps.append((stack, chance.randint(1, 100), activity))
                story.thread(10 * process + number, name, *steps, at_ms=1000 * second)
            if not has_states:
                for sample in story.message.sample:
                    sample.value[1] += chance.choice([0, chance.randrange(20 * MS)])
            yield story.sample("[unobserved]", 0, chance.randrange(300 * MS), thread=None)


def moment(time_ns):
    return f"{(START + time_ns) // SECOND}.{time_ns % SECOND:09}"


def by_name(rows):
    return {names[0]: values for names, values in rows if names}


def added(rows):
    return [sum(column) for column in zip(*rows)]


def test_any_selection_adds_up_and_agrees_with_top(sandbox, page):
    chance = random.Random(SEED)
    files = save(sandbox, list(windows(chance)))
    page.view(sandbox, *files)

    def read(selection):
        shown = page.driver.execute_script(READ, urllib.parse.urlencode(selection))
        assert max(map(float, shown["shares"])) <= 100, selection
        own, total = by_name(shown["self"]), by_name(shown["total"])
        # Without CPU time in the selection, the page gives neither it nor waiting as a total.
        totals = (shown["totals"] + [0, 0])[:3]
        assert added([[0, 0, 0], *own.values()]) == totals, selection
        if "main" in total:
            parts = [own.get("main", [0, 0]), *by_name(shown["callees"]).values()]
            assert added(parts)[:2] == total["main"][:2], selection
        return totals, own, total, shown["computing"]

    for turn in range(SELECTIONS):
        selection, options = [], []
        for name in chance.sample(NAMES, chance.randrange(3)):
            selection += [("thread", f"{10 * i + NAMES.index(name)}@r{i}") for i in (1, 2, 3)]
            options += ["--thread", name]
        for key, value in chance.sample([("version", chance.choice("01")),
                                         ("runtime-id", "r2")], chance.randrange(2)):
            selection.append(("where", f"{key}={value}"))
            options += ["--tag", f"{key}:{value}"]
        if turn % 2:
            selection.append(("idle", "hide"))
            options.append("--hide-idle")
        totals, own, total, computing = read(selection)

        cut = moment(chance.randrange(2 * SECOND))
        halves = [("range", f"{moment(-SECOND)}_{cut}"), ("range", f"{cut}_{moment(3 * SECOND)}")]
        processes = [("where", f"runtime-id=r{i}") for i in (1, 2, 3)]
        # Each part of a sample that an edge cuts is rounded to a nanosecond.
        parts, slack = chance.choice([(halves, 50), (processes, 0)])
        assert added(read([*selection, part])[0] for part in parts) == pytest.approx(
            totals, abs=slack), (selection, parts)

        result = sandbox.rumprof("top", "--json", *files, *options)
        assert result.returncode == 0, result.stderr
        top = json.loads(result.stdout)
        for scope, rows in ("self", own), ("total", total):
            theirs = {row["name"]: [row[scope][WALL], row[scope][CPU]] for row in top["functions"]}
            assert ({name: values[:2] for name, values in rows.items()}
                    == {name: values for name, values in theirs.items() if any(values)}), options
        sites = {tuple(filter(None, [row["name"], row["call"]])): row["value"][CPU]
                 for row in top["own_functions"]}
        largest = sorted(sites.values(), reverse=True)[:3]
        assert [value for _, (value,) in computing] == [
            value for value in largest if value > largest[0] / 100]
        assert all(sites[tuple(names)] == value for names, (value,) in computing)
