"""Takes the README's screenshot; or, given a folder, one of every view in both themes and at two sizes.

xvfb-run -s "-screen 0 1920x1080x24" python scripts/screenshots.py [FOLDER]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

from gpuprof.ui.application import create_window

README_PICTURE = Path(__file__).parents[1] / "docs" / "window.png"


def wait(seconds=0.0, until=lambda: True):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline or not until():
        QApplication.processEvents()
        time.sleep(0.005)


def run(window, kernel, command="Run", **params):
    window.workspace.open(kernel)
    window.state.setup.params = params
    window.state.setup_changed.emit()
    wait(0.5, lambda: window.state.kernel and len(window.state.compiled) == len(window.state.kernel.variants))
    window.menus.actions[command].trigger()
    wait(0.5, lambda: not window.state.running)


def every_view(window, folder):
    run(window, "sink_dot", "Explain", heads="8..32", dim="64,128")
    for theme in ("Light", "Dark"):
        window.menus.actions[theme].trigger()
        for width, height in ((1280, 720), (1920, 1080)):
            window.resize(width, height)
            for title in window.views.views:
                window.views.show_view(title)
                wait(1)
                window.grab().save(str(folder / f"{theme}-{width}-{title}.png".lower()))


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ["GPUPROF_HOME"] = home
        application = QApplication([])
        window = create_window()
        if sys.argv[1:]:
            Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
            every_view(window, Path(sys.argv[1]))
        else:
            window.resize(1400, 720)
            run(window, "transpose", "Explain")
            wait(1)
            window.grab().save(str(README_PICTURE))
        window.close()
        application.quit()


if __name__ == "__main__":
    main()
