"""Time belongs to the RUM view in which it was spent."""

import pytest

from support import quiet
from support.pprof import CPU, WALL
from support.sandbox import Sandbox
from support.sdk import ON, PICKED, App, deliver, under


def switch_views(kind):
    with Sandbox() as sandbox:
        app = App(sandbox).session(PICKED).enable(record_cpu_time=ON)
        app.do("switch_views", f"{kind}_a", f"{kind}_b", 12).exit()
        (upload,) = deliver(sandbox)
    return upload


@pytest.mark.parametrize("kind, measures", [("compute", [WALL, CPU]), ("wait", [WALL])])
def test_views_switched_every_50_ms_keep_their_own_function(kind, measures):
    upload = quiet.run(switch_views, kind)
    for view in "ab":
        own = under(upload.profile, f"{kind}_{view}")
        assert own.total(WALL) > 300e6
        for measure in measures:
            times = own.by_label(measure, "rum.view_id")
            assert times[view] >= 0.98 * own.total(measure) > 0, times
        named = own.with_label("rum.view_id", view).label_values("trace endpoint")
        assert named == {f"View {view.upper()}"}
    assert upload.event["view.id"] == ["a", "b"]
    assert upload.event["view.name"] == ["View A", "View B"]
