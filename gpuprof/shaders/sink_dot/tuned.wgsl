// A team of LANES invocations for each dot. Neighbours load neighbouring vec4s, and all the loads are in flight
// together, so the kernel takes about one trip to memory.

#import grid::{Workgroup, workgroup_index}
#import reduce::{Invocation, team_sum}
#import unit::{Unit, unit_sum}

@group(0) @binding(0) var<storage, read> queries: array<Unit>;
@group(0) @binding(1) var<storage, read> sinks: array<Unit>;
@group(0) @binding(2) var<storage, read_write> dots: array<f32>;

const UNITS = u32(dim / VEC);
const ROWS = u32(layers * heads);

@compute @workgroup_size(WG)
fn main(workgroup: Workgroup, who: Invocation) {
    let row = workgroup_index(workgroup) * (WG / LANES) + who.index / LANES;
    let lane = who.index % LANES;
    let base = min(row, ROWS - 1u) * UNITS;
    var products = Unit(0.0);
    #pragma unroll
    for (var k = 0u; k < (UNITS + LANES - 1u) / LANES; k++) {
        let i = lane + k * LANES;
        let at = base + min(i, UNITS - 1u);
        products += select(Unit(), queries[at] * sinks[at], i < UNITS);
    }
    let total = team_sum(unit_sum(products), who, 0u);
    if lane == 0u && row < ROWS { dots[row] = total; }
}
