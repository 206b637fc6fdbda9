// Each invocation reduces ITEMS vec4s in registers, the workgroup reduces those, and one invocation does the atomics.
// With thousands of elements for each atomic, the kernel runs as fast as memory can be read.

#import grid::{Workgroup, workgroup_index}
#import keys::widen
#import reduce::{Invocation, team_max}
#import unit::{LOWEST, unit_max}

@group(0) @binding(0) var<storage, read> x: array<vec4f>;

const LAST = (n - 1u) / 4u;

// A repeated element changes neither bound, so the last vec4 stands in for any beyond it,
// and its first element for the padding that fills it.
fn load(i: u32) -> vec4f {
    let v = x[min(i, LAST)];
#if n % 4 != 0
    return select(v, v.xxxx, vec4u(4u * min(i, LAST)) + vec4u(0u, 1u, 2u, 3u) >= vec4u(n));
#else
    return v;
#endif
}

@compute @workgroup_size(WG)
fn scan(workgroup: Workgroup, who: Invocation) {
    let first = workgroup_index(workgroup) * (WG * ITEMS) + who.index;
    var lows = vec4f(-LOWEST);
    var highs = vec4f(LOWEST);
    #pragma unroll
    for (var k = 0u; k < ITEMS; k++) {
        let v = load(first + k * WG);
        lows = min(lows, v);
        highs = max(highs, v);
    }
    let low = -team_max(unit_max(-lows), who, 0u);
    let high = team_max(unit_max(highs), who, 1u);
    if who.index == 0u { widen(low, high); }
}
