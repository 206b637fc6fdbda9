"""From one tree to another: params, unrolling, and each dialect's rewrites."""
