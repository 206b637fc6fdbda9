"""The words that WGSL itself defines, with those of wgpu's and Dawn's extensions. Functions are with their types."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEYWORDS = _words("""
    alias break case const const_assert continue continuing default diagnostic discard else enable false fn for if let
    loop override requires return struct switch true var while
""")
# These are names, which a declaration may hide.
SPACES_AND_MODES = _words("function private workgroup uniform storage immediate push_constant read write read_write")
ATTRIBUTES = _words("align binding builtin compute diagnostic group id must_use size workgroup_size")
# The arguments of these attributes are words of the language, and not names.
WORD_ATTRIBUTES = _words("builtin interpolate diagnostic early_depth_test if elif")
SUBGROUP_VALUES = _words("num_subgroups subgroup_id subgroup_invocation_id subgroup_size")
BUILTIN_VALUES = SUBGROUP_VALUES | _words("""
    global_invocation_id local_invocation_id local_invocation_index num_workgroups workgroup_id
""")
