"""Time lies where it was spent, also where a sampler is easily misled."""

import pytest

from support import hosts, programs, quiet
from support.chains import THREAD, assert_chain, explain, thread
from support.modes import build
from support.pprof import CPU, WALL


@pytest.mark.parametrize("linking", ["-fuse-ld=bfd", "-fuse-ld=bfd -no-pie -Wl,-z,ibtplt",
                                     "-fuse-ld=lld", "-fuse-ld=lld -no-pie -Wl,-z,force-ibt"])
def test_a_plt_stub_has_its_name_and_its_callers(modes, linking):
    for mode, run in modes.run(build("plt.c", "-Wl,-z,lazy", *linking.split())).items():
        stub = thread(run, "stub")
        assert_chain(mode, stub, CPU, "getppid@plt", f"getppid@plt < call_through_stub < {THREAD}")
        assert stub.share(CPU, "getppid@plt") > 0.9, stub.describe(CPU)


@pytest.mark.parametrize("stay_ms", [1, 400], ids=["every millisecond", "seldom"])
def test_no_time_goes_to_the_library_that_had_the_address_before(modes, stay_ms):
    first, second = (build("plugin.c", "-shared", "-fPIC", f"-DWORK=work_{x}", name=f"{x}.so")
                     for x in "ab")
    for mode, run in modes.run(build("libraries.c"), first, second, stay_ms).items():
        for caller, own, other in ("use_first", "a", "b"), ("use_second", "b", "a"):
            under = run.profile.where(lambda sample: caller in sample.stack)
            assert under.samples, explain(mode, run.profile, CPU)
            files = {frame.mapping.file for sample in under.samples for frame in sample.frames
                     if frame.mapping}
            assert not [file for file in files if file.endswith(f"/{other}.so")], (
                explain(mode, under, CPU))
            if stay_ms > 1:
                assert run.profile.share(CPU, f"work_{own}") > 0.2, run.profile.describe(CPU)
        # What could not be named in time keeps its weight.
        in_plugins = sum(run.profile.share(CPU, name)
                         for name in ("work_a", "work_b", "[unloaded library]"))
        assert in_plugins > 0.5, explain(mode, run.profile, CPU)


def test_frequent_changes_of_user_do_not_draw_the_ticks(sandbox):
    result = quiet.run(hosts.run, sandbox, hosts.PRELOADED, programs.build("hazards/corners.c"),
                       "switch_users")
    assert result.stdout == "0\n"
    assert result.profile.share(WALL, "usleep") > 0.5, result.profile.describe()
