"""What wgpu and Dawn share: both are wgpu-py's classes over a library with WebGPU's C interface."""
