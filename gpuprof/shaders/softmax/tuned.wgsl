// Softmax at the speed of a copy. A team of LANES invocations holds the row in registers, so each element is read
// once and written once. All of a row's loads are in flight together, and short rows share a workgroup.
// A row too long for registers is read twice: once for a running maximum and sum, and once to write.
// The manifest derives VEC, LANES, WG, ALIGN, ITEMS and FITS from the shape.

#import grid::{Workgroup, workgroup_index}
#import reduce::{Invocation, team_max, team_sum}
#import unit::{Unit, LOWEST, unit_max, unit_sum}

@group(0) @binding(0) var<storage, read> x: array<Unit>;
@group(0) @binding(1) var<storage, read_write> y: array<Unit>;

const UNITS = u32(cols / VEC);
// A long row is streamed in TURNS bursts.
const BURST = 16u / VEC;
const TURNS = (ITEMS + BURST - 1u) / BURST;

// Past the row's end its last unit comes again, which changes no maximum, and keeps the loads free of branches.
fn load(base: u32, i: u32) -> Unit { return x[base + min(i, UNITS - 1u)]; }

// Those places must add nothing to the sum. No low value could stand for them, as a row may hold the lowest.
fn weight(value: Unit, top: f32, i: u32) -> Unit { return select(Unit(0.0), exp(value - top), i < UNITS); }

@compute @workgroup_size(WG)
fn main(workgroup: Workgroup, who: Invocation) {
    let row = workgroup_index(workgroup) * (WG / LANES) + who.index / LANES;
    // A team past the last row must still reach the barriers, so it reads that row and writes nothing.
    let base = min(row, rows - 1u) * UNITS;
    // A streamed row of odd length starts anywhere. Starting a little before it keeps loads and stores on whole
    // cache lines; a place before the row wraps round to one far past its end.
    let lane = who.index % LANES - base % ALIGN;

#if FITS
    var held: array<Unit, ITEMS>;
    var tops = Unit(LOWEST);
    #pragma unroll
    for (var k = 0u; k < ITEMS; k++) {
        held[k] = load(base, lane + k * LANES);
        tops = max(tops, held[k]);
    }
    let top = team_max(unit_max(tops), who, 0u);

    var totals = Unit(0.0);
    #pragma unroll
    for (var k = 0u; k < ITEMS; k++) {
        held[k] = weight(held[k], top, lane + k * LANES);
        totals += held[k];
    }
    let scale = 1.0 / team_sum(unit_sum(totals), who, 1u);

    #pragma unroll
    for (var k = 0u; k < ITEMS; k++) {
        let i = lane + k * LANES;
        if row < rows && i < UNITS { y[base + i] = held[k] * scale; }
    }
#else
    var held: array<Unit, BURST>;
    var own_top = LOWEST;
    var own_total = 0.0;
    for (var turn = 0u; turn < TURNS; turn++) {
        let first = lane + turn * BURST * LANES;
        var tops = Unit(own_top);
        #pragma unroll
        for (var k = 0u; k < BURST; k++) {
            held[k] = load(base, first + k * LANES);
            tops = max(tops, held[k]);
        }
        let new_top = unit_max(tops);
        var totals = Unit(0.0);
        #pragma unroll
        for (var k = 0u; k < BURST; k++) { totals += weight(held[k], new_top, first + k * LANES); }
        own_total = own_total * exp(own_top - new_top) + unit_sum(totals);
        own_top = new_top;
    }
    let top = team_max(own_top, who, 0u);
    let scale = 1.0 / team_sum(own_total * exp(own_top - top), who, 1u);

    // Backwards, as the end of the row is likeliest still to be in cache.
    for (var turn = TURNS; turn > 0u; turn--) {
        let first = lane + (turn - 1u) * BURST * LANES;
        #pragma unroll
        for (var k = 0u; k < BURST; k++) { held[k] = load(base, first + k * LANES); }
        #pragma unroll
        for (var k = 0u; k < BURST; k++) {
            let i = first + k * LANES;
            if row < rows && i < UNITS { y[base + i] = exp(held[k] - top) * scale; }
        }
    }
#endif
}
