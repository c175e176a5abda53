"""The blocks that are not tested as their kind says. The names in them are still checked."""

import collections

# It stands for each block of the page that holds `words`.
Entry = collections.namedtuple("Entry", "page words reason test")

EXCEPTIONS = [Entry(*each) for each in [
    ("README.md", "make demo", "It installs packages, and runs this test.",
     "tests/e2e/test_product.py::test_the_demo_tells_waiting_from_computing"),
    ("docs/guide/getting-started.md", "make demo", "It installs packages.",
     "tests/e2e/test_product.py::test_the_demo_tells_waiting_from_computing"),
    ("docs/guide/getting-started.md", "make install",
     "It must run in the sources' folder. The page's scene runs it there.",
     "tests/e2e/test_manual.py::test_the_commands_work"),
    ("docs/guide/embedding.md", "notes", "It compiles the libraries.",
     "tests/peers/test_fetch_content.py::test_the_guide_builds_the_cpp_example"),
    ("docs/guide/regressions.md", "gate.sh", "It needs two builds of a program.",
     "tests/e2e/test_diff.py::test_the_guides_gate_names_the_cause_in_two_real_builds"),
    ("docs/internals/architecture.md", "spool, on disk", "It is a drawing.", None),
    ("docs/internals/observer.md", "shared memory", "It is a drawing.", None),
    ("docs/reference/flags.md", "def position", "It is compared with the product.",
     "tests/e2e/test_flags_command.py::test_the_documented_hash_is_the_real_one"),
    ("docs/reference/formats.md", "rumprof-signature-1", "It needs a key and a server.",
     "tests/e2e/test_flags_signing.py::test_the_documented_example_and_openssl_commands_work"),
    ("docs/reference/install.md", "sudo make install", "It changes the system.",
     "tests/packages/test_routes.py::test_from_the_tarball_with_the_users_flags"),
    ("docs/reference/install.md", "make deb", "It changes the system.",
     "tests/fresh/use_packages.sh"),
    ("docs/reference/performance.md", "make bench", "It takes minutes.",
     "tests/peers/test_bench.py::test_every_section_gives_figures"),
    ("docs/guide/rollout.md", "alert:", "It needs Prometheus.",
     "tests/peers/test_monitoring.py::test_each_alert_fires_for_its_own_trouble"),
    *(("docs/guide/rollout.md", words, "It needs a fleet.",
       "tests/peers/test_monitoring.py::test_the_runbook_compares_the_cost_of_the_cohorts")
      for words in ("$INTAKE", "rumprof diff")),
    ("docs/guide/rollout.md", "", "Each step's effect on a running program is checked.",
     "tests/e2e/test_rollout_runbook.py::test_each_command_of_the_runbook_does_what_it_says"),
    ("docs/reference/service.md", "intake.example.com", "It names a host that is not ours.",
     "tests/e2e/test_manual.py::test_what_a_page_names_exists"),
    ("docs/reference/service.md", "[Unit]", "It needs systemd.",
     "tests/e2e/test_manual.py::test_the_programs_unit_is_sound_and_its_command_records"),
    ("docs/reference/validation.md", '"findings"', "It is laid out for reading.",
     "tests/e2e/test_manual.py::test_the_validators_json_is_as_shown"),
]]


def covers(entry, block):
    return entry.page == block.page and entry.words in block.text


def is_excepted(block):
    return any(covers(entry, block) for entry in EXCEPTIONS)
