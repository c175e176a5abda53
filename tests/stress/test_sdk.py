"""The SDK under random calls from many threads, and under many restarts."""

import json
import platform
import subprocess

import pytest

from support import programs

INCLUDE = f"-I{programs.ROOT}/sdk/include"


def sanitized_host(sanitizer):
    """With the library itself under the sanitizer too."""
    flags = ["-O1", "-g", f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all"]
    library = programs.BUILD / sanitizer.partition(",")[0] / "librumprof.a"
    subprocess.run(["make", "-s", "-j2", "-C", programs.ROOT, f"BUILD={library.parent}",
                    f"CFLAGS={' '.join(flags)}", library], check=True)
    return programs.build("sdk_stress.c", INCLUDE, *flags, library)


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_random_calls_from_eight_threads(sandbox, sanitizer):
    host = sanitized_host(sanitizer)
    for seed in range(3):
        # These runtimes cannot cope with as much address randomization as new kernels have.
        result = sandbox.run("setarch", platform.machine(), "-R", host, "random", seed,
                             env={"RUMPROF_SPOOL": sandbox.spool}, timeout=180)
        assert (result.returncode, result.stderr) == (0, ""), result.stderr[:5000]
        counts = json.loads(result.stdout)
        assert counts["successes"] > 5000 and counts["windows"] > 10, counts
    result = sandbox.rumprof("service", "--once", "--spool", sandbox.spool)
    assert "windows exported" in result.stderr, result.stderr
    assert not list(sandbox.spool.glob("aside/*")), result.stderr


def test_a_thousand_cycles_leak_nothing(sandbox):
    host = programs.build("sdk_stress.c", INCLUDE, f"-L{programs.BUILD}", "-lrumprof",
                          f"-Wl,-rpath,{programs.BUILD}")
    result = sandbox.run(host, "cycles", 1000, env={"RUMPROF_SPOOL": sandbox.spool}, timeout=180)
    assert result.returncode == 0, result.stderr
    counts = json.loads(result.stdout)
    assert counts["windows"] >= 1000
    assert counts["after"] == counts["before"] and counts["after"]["timers"] == 0
