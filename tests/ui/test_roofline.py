import math

import pyqtgraph as pg
import pytest

from gpuprof.report.adapter import Adapter, Implementation
from gpuprof.report.records import Roofline, Work
from tests.helpers import made_up, report_of

WGPU = Adapter("gpu", "Vulkan")
DAWN = Adapter("gpu", "Vulkan", implementation=Implementation.DAWN)
WORK = Work(dispatches=1, moved_bytes=1e6, flops=1e7)


@pytest.fixture
def roofline_of(user, project):
    def show(*cases):
        results = [made_up("a", [100] * 6, adapter=adapter, roofline=roof, work=WORK) for adapter, roof in cases]
        report_of(*results).to_json(project.folder / "report.json")
        user.start(project.kernel()).workspace.open(project.folder / "report.json")
        user.wait(lambda: user.state.rows)
        return user.view("Roofline")

    return show


def ceilings(view):
    lines = [item.yData for item in view.canvas.plot.items if isinstance(item, pg.PlotDataItem)]
    return sorted(ys[0] for ys in lines if ys[0] == ys[1])


def labels(view):
    return {item.toPlainText(): item.pos().y() for item in view.canvas.plot.items if isinstance(item, pg.TextItem)}


def faint(view):
    dots = [item for item in view.canvas.plot.items if isinstance(item, pg.ScatterPlotItem)]
    opacities = {spot.data(): item.opacity() for item in dots for spot in item.points()}
    return [opacities[row] < 1 for row in view.state.rows]


@pytest.mark.parametrize(
    ("f16", "matrix", "wanted"),
    [
        (None, None, {}),
        (2000, 16000, {"f32: 1,000": 1000, "f16: 2,000": 2000, "matrices: 16,000": 16000}),
        (None, 16000, {"f32: 1,000": 1000, "matrices: 16,000": 16000}),
        (990, None, {"f32: 1,000, f16: 990": 1000}),
    ],
)
def test_f16_and_matrices_have_labelled_ceilings(roofline_of, f16, matrix, wanted):
    view = roofline_of((WGPU, Roofline(100, 1000, 2, f16, matrix)))
    assert ceilings(view) == sorted(filter(None, (1000, f16, matrix)))
    assert labels(view) == pytest.approx({text: math.log10(rate) for text, rate in wanted.items()})
    assert not view.adapter.isVisible()


def test_the_roof_is_one_adapters_and_the_others_points_are_faint(user, roofline_of):
    view = roofline_of((WGPU, Roofline(100, 1000, 2)), (DAWN, Roofline(100, 3000, 2)))
    assert [row.label for row in user.state.rows] == ["a [wgpu]", "a [Dawn]"]
    assert (ceilings(view), faint(view)) == ([1000], [False, True])
    user.wait(lambda: {text for text, _, _ in view.canvas.names.placed} == {row.label for row in user.state.rows})
    user.choose(view.adapter, "Limits of Dawn")
    view.redraw()
    assert (ceilings(view), faint(view)) == ([3000], [True, False])
    assert f"limits of {DAWN.description}" in view.caption.text()
    assert "Faint points ran on another adapter" in view.caption.text()
