"""wgpu, and its compiler naga."""
