"""The words that WGSL itself defines."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEYWORDS = _words("""
    alias break case const const_assert continue continuing default diagnostic discard else enable false fn for if let
    loop override requires return struct switch true var while
    function private workgroup uniform storage immediate read write read_write
""")
TYPES = _words("""
    array atomic bool f16 f32 i32 u32 ptr sampler texture_2d texture_storage_2d
""").union(
    (f"vec{n}{suffix}" for n in "234" for suffix in ("", *"fhiu")),
    (f"mat{c}x{r}{suffix}" for c in "234" for r in "234" for suffix in ("", *"fh")),
)
FUNCTIONS = _words("""
    abs acos acosh all any arrayLength asin asinh atan atan2 atanh bitcast ceil clamp cos cosh countLeadingZeros
    countOneBits countTrailingZeros cross degrees determinant distance dot dot4I8Packed dot4U8Packed exp exp2
    extractBits faceForward firstLeadingBit firstTrailingBit floor fma fract frexp insertBits inverseSqrt ldexp length
    log log2 max min mix modf normalize pow quantizeToF16 radians reflect refract reverseBits round saturate select
    sign sin sinh smoothstep sqrt step tan tanh transpose trunc
    atomicAdd atomicAnd atomicCompareExchangeWeak atomicExchange atomicLoad atomicMax atomicMin atomicOr atomicStore
    atomicSub atomicXor
    pack2x16float pack2x16snorm pack2x16unorm pack4x8snorm pack4x8unorm pack4xI8 pack4xI8Clamp pack4xU8 pack4xU8Clamp
    unpack2x16float unpack2x16snorm unpack2x16unorm unpack4x8snorm unpack4x8unorm unpack4xI8 unpack4xU8
    storageBarrier textureBarrier workgroupBarrier workgroupUniformLoad
    textureDimensions textureGather textureLoad textureNumLevels textureSampleGrad textureSampleLevel textureStore
    subgroupAdd subgroupAll subgroupAnd subgroupAny subgroupBallot subgroupBroadcast subgroupBroadcastFirst
    subgroupElect subgroupExclusiveAdd subgroupExclusiveMul subgroupInclusiveAdd subgroupInclusiveMul subgroupMax
    subgroupMin subgroupMul subgroupOr subgroupShuffle subgroupShuffleDown subgroupShuffleUp subgroupShuffleXor
    subgroupXor quadBroadcast quadSwapDiagonal quadSwapX quadSwapY
""")
ATTRIBUTES = _words("align binding builtin compute diagnostic group id must_use size workgroup_size")
SUBGROUP_VALUES = _words("num_subgroups subgroup_id subgroup_invocation_id subgroup_size")
BUILTIN_VALUES = SUBGROUP_VALUES | _words("""
    global_invocation_id local_invocation_id local_invocation_index num_workgroups workgroup_id
""")
