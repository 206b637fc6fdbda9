// Attention in one pass over the cache. An online softmax keeps a running maximum, and rescales its sums whenever
// that rises, so scores never leave the workgroup. A few heads cannot fill a GPU, so a long cache is split between
// workgroups, and `merge` joins their parts by the same rescaling.

#import tensors::{query, sink, keys, values, result, UNITS, SCALE}
#import unit::{Unit, LOWEST, unit_sum}

@group(0) @binding(5) var<storage, read_write> parts: array<Unit>;
// Each part's maximum score, and its sum of weights.
@group(0) @binding(6) var<storage, read_write> scales: array<vec2f>;

// While scoring, 8 neighbours share a key, so that they load a full cache line, and each such team takes 4 keys.
const TEAM = 8u;
const TILE = WG / TEAM * 4u;
// While weighing, UNITS neighbours share a value. Each of these crews runs an online softmax of its own.
const CREWS = WG / UNITS;
const EACH = (TILE + CREWS - 1u) / CREWS;
const LENGTH = (cache + SPLITS - 1u) / SPLITS;

var<workgroup> products: array<f32, TILE * TEAM>;
var<workgroup> scores: array<f32, TILE>;
var<workgroup> sink_products: array<f32, TEAM>;
var<workgroup> crew_sums: array<Unit, WG>;
var<workgroup> crew_scales: array<vec2f, CREWS + 1u>;

struct Softmax { top: f32, total: f32, sum: Unit }

fn join(a: Softmax, scale: vec2f, sum: Unit) -> Softmax {
    let top = max(a.top, scale.x);
    let weights = exp(vec2f(a.top, scale.x) - top);
    return Softmax(top, a.total * weights.x + scale.y * weights.y, a.sum * weights.x + sum * weights.y);
}

// This invocation's part of the scores of its team's keys.
fn multiply(head: u32, first: u32, t: u32) {
    var sums: array<Unit, 4>;
    #pragma unroll
    for (var k = 0u; k < (UNITS + TEAM - 1u) / TEAM; k++) {
        let d = t % TEAM + k * TEAM;
        let q = select(Unit(), query[head * UNITS + min(d, UNITS - 1u)], d < UNITS);
        #pragma unroll
        for (var j = 0u; j < 4u; j++) {
            let key = min(first + t / TEAM + j * (WG / TEAM), cache - 1u);
            sums[j] += q * keys[(head * cache + key) * UNITS + min(d, UNITS - 1u)];
        }
    }
    #pragma unroll
    for (var j = 0u; j < 4u; j++) { products[t + j * WG] = unit_sum(sums[j]); }
}

@compute @workgroup_size(WG)
fn attend(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    let head = group.y;
    let end = min((group.x + 1u) * LENGTH, cache);
    let crew = t / UNITS;
    let d = t % UNITS;

    if t < TEAM {
        var sum = Unit();
        #pragma unroll
        for (var k = 0u; k < (UNITS + TEAM - 1u) / TEAM; k++) {
            let i = head * UNITS + min(t + k * TEAM, UNITS - 1u);
            sum += select(Unit(), query[i] * sink[i], t + k * TEAM < UNITS);
        }
        sink_products[t] = unit_sum(sum);
    }

    var own = Softmax(LOWEST, 0.0, Unit());
    for (var first = group.x * LENGTH; first < end; first += TILE) {
        multiply(head, first, t);
        workgroupBarrier();
        if t < TILE {
            var score = 0.0;
            #pragma unroll
            for (var i = 0u; i < TEAM; i++) { score += products[t * TEAM + i]; }
            scores[t] = score * SCALE;
        }
        workgroupBarrier();

        let count = min(TILE, end - first);
        var top = own.top;
        #pragma unroll
        for (var j = 0u; j < EACH; j++) { top = max(top, scores[min(crew + j * CREWS, count - 1u)]); }
        own = join(own, vec2f(top, 0.0), Unit());
        #pragma unroll
        for (var j = 0u; j < EACH; j++) {
            let i = min(crew + j * CREWS, count - 1u);
            let weight = select(0.0, exp(scores[i] - top), crew + j * CREWS < count);
            own.total += weight;
            own.sum += weight * values[(head * cache + first + i) * UNITS + d];
        }
    }

    crew_sums[t] = own.sum;
    if d == 0u { crew_scales[crew] = vec2f(own.top, own.total); }
    workgroupBarrier();
    if crew > 0u { return; }
    for (var other = 1u; other < CREWS; other++) { own = join(own, crew_scales[other], crew_sums[other * UNITS + d]); }
    if group.x == 0u {
        var score = 0.0;
        #pragma unroll
        for (var i = 0u; i < TEAM; i++) { score += sink_products[i]; }
        own = join(own, vec2f(score * SCALE, 1.0), Unit());
    }
#if SPLITS == 1
    result[head * UNITS + d] = own.sum / own.total;
#else
    parts[(head * SPLITS + group.x) * UNITS + d] = own.sum;
    if d == 0u { scales[head * SPLITS + group.x] = vec2f(own.top, own.total); }
#endif
}

@compute @workgroup_size(32)
fn merge(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= UNITS { return; }
    var whole = Softmax(LOWEST, 0.0, Unit());
    #pragma unroll
    for (var part = 0u; part < SPLITS; part++) {
        let i = id.y * SPLITS + part;
        whole = join(whole, scales[i], parts[i * UNITS + id.x]);
    }
    result[id.y * UNITS + id.x] = whole.sum / whole.total;
}
