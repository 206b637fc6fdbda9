// Reductions over teams of LANES neighbouring invocations in a workgroup of WG. Both are powers of two, which the
// host supplies. Every invocation of the workgroup must call, and each gets its team's result.
//
// Subgroups reduce in registers and need one barrier, where a tree needs one for each level. Nothing here assumes
// their size, or which invocations share one, so they serve only where the team is the whole workgroup.

#if HAS_SUBGROUPS && LANES == WG
enable subgroups;
#define BY_SUBGROUP
#endif

struct Invocation {
    @builtin(local_invocation_index) index: u32,
#ifdef BY_SUBGROUP
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_invocation_id) lane: u32,
#endif
}

// `slot` is 0 or 1. Two reductions in a row use one each, which saves a barrier between them.
fn team_max(value: f32, who: Invocation, slot: u32) -> f32 { return reduce(value, who, slot, false); }
fn team_sum(value: f32, who: Invocation, slot: u32) -> f32 { return reduce(value, who, slot, true); }

// `adds` is a constant at each call, so the choice is compiled away.
fn combine(a: f32, b: f32, adds: bool) -> f32 {
    if adds { return a + b; }
    return max(a, b);
}

#ifdef BY_SUBGROUP
// A subgroup has at least 4 invocations.
const SLOT = (WG + 3u) / 4u;
var<workgroup> partials: array<f32, 2u * SLOT>;

fn across_subgroup(value: f32, adds: bool) -> f32 {
    if adds { return subgroupAdd(value); }
    return subgroupMax(value);
}

fn reduce(value: f32, who: Invocation, slot: u32, adds: bool) -> f32 {
    let own = across_subgroup(value, adds);
    if who.lane == 0u { partials[slot * SLOT + who.subgroup] = own; }
    workgroupBarrier();
    // Each subgroup shares out the partial results among its lanes, and reduces again.
    let lanes = subgroupAdd(1u);
    var result = select(own, 0.0, adds);
    for (var i = subgroupExclusiveAdd(1u); i < who.subgroups; i += lanes) {
        result = combine(result, partials[slot * SLOT + i], adds);
    }
    return across_subgroup(result, adds);
}
#else
// Reading this many values is cheaper than the barriers of the tree's last levels.
const GATHERED = min(LANES, 16u);
var<workgroup> partials: array<f32, 2u * WG>;

fn reduce(value: f32, who: Invocation, slot: u32, adds: bool) -> f32 {
    let own = slot * WG + who.index;
    let lane = who.index % LANES;
    partials[own] = value;
    workgroupBarrier();
    for (var half = LANES / 2u; half >= GATHERED; half /= 2u) {
        if lane < half { partials[own] = combine(partials[own], partials[own + half], adds); }
        workgroupBarrier();
    }
    var result = partials[own - lane];
    #pragma unroll
    for (var i = 1u; i < GATHERED; i++) { result = combine(result, partials[own - lane + i], adds); }
    return result;
}
#endif
