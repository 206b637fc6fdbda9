"""Hooks wgpu-py and wgpudawn. All but `process` runs inside the user's program, on the standard library alone."""
