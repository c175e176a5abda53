"""The sampler allows for other kernels. This one poses as them, by mounts over files of /proc."""

import pytest

from support import hosts
from support.hazards import has_note, on
from support.pprof import WALL
from support.sandbox import USER

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
STAY_QUEUED = "mount --bind queued /proc/$$/task/$$/wchan && "
UNSAFE, SAFE = "6.12.48+deb13-amd64", "6.12.57+deb13-amd64"

pytestmark = on((hosts.OUTSIDE, USER), (hosts.PRELOADED, USER))


def run_on(host, release, script):
    sandbox = host.sandbox
    (sandbox.folder / "release").write_text(f"{release}\n")
    (sandbox.folder / "queued").write_text("0")
    pose = [*OWN_MOUNTS, "sh", "-c", 'mount --bind release /proc/sys/kernel/osrelease && exec "$@"',
            "sh"]
    probe = sandbox.run(*pose, "sh", "-c", STAY_QUEUED + "true")
    if probe.returncode != 0:
        pytest.skip(f"needs to mount over /proc: {probe.stderr.strip()}")
    return hosts.finish(sandbox, hosts.start(sandbox, host.mode, "sh", "-c", script, launcher=pose))


def seconds_in_sleep(run):
    asleep = run.profile.where(lambda sample: any("nanosleep" in name for name in sample.stack))
    return asleep.total(WALL) / 1e9


@pytest.mark.parametrize("release, is_read", [(UNSAFE, False), (SAFE, True)])
def test_a_sleeper_that_is_still_queued_is_read_only_where_that_is_safe(host, release, is_read):
    run = run_on(host, release, STAY_QUEUED + "exec sleep 1")
    assert (seconds_in_sleep(run) > 0.1) == is_read, run.profile.describe()
    assert run.profile.total(WALL) >= 1e9


def test_such_a_sleeper_gets_its_stack_once_it_has_left_the_queue(host):
    leave = "(timeout 0.5 tail -f /dev/null; umount -l /proc/$$/task/$$/wchan) &"
    run = run_on(host, UNSAFE, f"{STAY_QUEUED}{{ {leave} exec sleep 4; }}")
    assert seconds_in_sleep(run) > 0.1, run.profile.describe()


def test_the_profile_warns_of_a_kernel_whose_timers_interrupt_calls(host):
    assert has_note(run_on(host, "5.4.291", "sleep 0.1"), "may see EINTR")
