"""The same kernel from a script, on an array of your own."""

from pathlib import Path

import numpy as np

import gpuprof

x = np.linspace(-3, 3, 16 * 512).reshape(16, 512)
report = gpuprof.run(Path(__file__).parent, params={"rows": 16, "cols": 512, "WG": [64, 256]}, inputs={"x": x})
for result in report.results:
    print(result.params["WG"], result.check.status, result.wall_us.median, result.speedup.verdict)
