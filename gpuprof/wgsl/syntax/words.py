"""The words that WGSL itself defines, with those of wgpu's and Dawn's extensions. Functions are with their types."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEYWORDS = _words("""
    alias break case const const_assert continue continuing default diagnostic discard else enable false fn for if let
    loop override requires return struct switch true var while
""")
# Those of the specification's reserved words that are in lower case.
RESERVED = _words("""
    abstract active alignas alignof as asm asm_fragment async attribute auto await become cast catch class co_await
    co_return co_yield coherent column_major common compile compile_fragment concept const_cast consteval constexpr
    constinit crate debugger decltype delete demote demote_to_helper do dynamic_cast enum explicit export extends extern
    external fallthrough filter final finally friend from fxgroup get goto groupshared highp impl implements import
    inline instanceof interface layout lowp macro macro_rules match mediump meta mod module move mut mutable namespace
    new nil noexcept noinline nointerpolation non_coherent noncoherent noperspective null nullptr of operator package
    packoffset partition pass patch pixelfragment precise precision premerge priv protected pub public readonly ref
    regardless register reinterpret_cast require resource restrict self set shared sizeof smooth snorm static
    static_assert static_cast std subroutine super target template this thread_local throw trait try type typedef typeid
    typename typeof union unless unorm unsafe unsized use using varying virtual volatile wgsl where with writeonly yield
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
