import sys

import pytest

from tests.engine.test_failures import SLEEPER, slow_kernel
from tests.helpers import DOUBLE, KERNELS


def assert_recovers(user, project, text):
    assert user.editor.text() == text
    user.window.workspace.open(
        project.write(
            "next.toml",
            (KERNELS / "vec3_stride.toml")
            .read_text()
            .replace("vec3_stride.wgsl", (KERNELS / "vec3_stride.wgsl").as_posix()),
        )
    )
    user.run()
    assert user.column("check") == ["pass"]


@pytest.mark.skipif(sys.platform != "linux", reason="the fault is in wgpu's compiler for Vulkan")
def test_the_window_outlives_a_compiler_abort(user, project):
    user.start(KERNELS / "pointer_argument.toml")
    user.run()
    assert "compiler crashed" in user.problems()[0]
    assert "compiler crashed" in user.notices()
    assert_recovers(user, project, (KERNELS / "pointer_argument.wgsl").read_text())


def test_the_window_outlives_a_killed_worker(user, project):
    user.start(project.kernel(reference=SLEEPER))
    user.do("Run")
    user.finish()
    user.answer("Allow")
    user.wait((project.folder / "ref.py.pid").exists)
    user.window.workspace.running.engine.workers[""].process.kill()
    user.finish()
    assert "worker process" in user.state.rows[0].result.message
    assert_recovers(user, project, DOUBLE)


@pytest.mark.new_driver
def test_the_window_outlives_a_kernel_that_does_not_end(user, project, adapter):
    user.start(slow_kernel(project, adapter))
    user.state.setup.options["timeout"] = "1"
    user.run()
    assert "timed out after 1 s" in user.notices()
    assert_recovers(user, project, (project.folder / "k.wgsl").read_text())
