"""Text to facts: preprocessing with a source map, declarations, memory layout, rewrites and lints."""
