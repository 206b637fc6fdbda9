# Copy this to .github/workflows/. It needs no GPU: Mesa's lavapipe runs WebGPU on the CPU, and the sanitizer finds the
# races that a CPU would hide.
name: kernels
on: [push, pull_request]
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers
      # In your own project, put the path or the git URL of gpuprof in place of the dot.
      - run: pip install . pytest
      - name: Kernels in tests
        run: pytest examples/testing
      - name: Kernels with manifests, on hard inputs and sizes
        run: gpuprof check examples/rms_norm examples/row_sum --hard --sanitize all
