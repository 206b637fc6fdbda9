"""Measurements of gpuprof itself. Run each from the repository root, as `python -m benchmarks.NAME`."""
