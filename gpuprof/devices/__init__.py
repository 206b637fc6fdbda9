"""What runs a plan: the `Device` interface, and each implementation with its dialect of WGSL."""
