"""Takes the README's screenshot; or, given a folder, every view in both themes, at two sizes, with 2 and 60 cases.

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


def photograph(window, folder, name, titles):
    for theme in ("Light", "Dark"):
        window.menus.actions[theme].trigger()
        for width, height in ((1280, 720), (1920, 1080)):
            window.resize(width, height)
            for title in titles:
                window.views.show_view(title)
                wait(0.4)
                window.grab().save(str(folder / f"{name}-{theme}-{width}-{title}.png".lower()))


def every_view(window, folder):
    window.state.setup.options["time"] = "0.05"
    others = [title for title in window.views.views if title != "Tune"]
    run(window, "softmax", "Explain", rows="32")
    photograph(window, folder, "few", others)
    run(window, "transpose", "Explain", rows="32..160+32", cols="32..256")
    photograph(window, folder, "many", others)
    run(window, "softmax", "Tune", rows="32")
    photograph(window, folder, "few", ["Tune"])
    run(window, "matmul", "Tune", M="32", N="32", K="32")
    photograph(window, folder, "many", ["Tune"])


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
