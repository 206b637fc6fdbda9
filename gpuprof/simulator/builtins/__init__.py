"""WGSL's operators, constructors and builtin functions. Each module builds the code of a call from its `Site`."""
