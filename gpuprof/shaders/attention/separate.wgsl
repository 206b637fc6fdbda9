// Attention as a framework runs it, an operator at a time. Each stage is a launch, the scores go to memory and back,
// and the weighted sum has only an invocation for each element of the result to walk the whole cache with.

#import reduce::{Invocation, team_max, team_sum}
#import tensors::{query, sink, keys, values, result, SCALE}
#import unit::LOWEST

// For each head: a score for each key, and then the sink's.
@group(0) @binding(5) var<storage, read_write> scores: array<f32>;
const ROW = cache + 1u;

@compute @workgroup_size(64)
fn sink_dot(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= heads { return; }
    var total = 0.0;
    for (var d = id.x * dim; d < (id.x + 1u) * dim; d++) { total += query[d] * sink[d]; }
    scores[id.x * ROW + cache] = total * SCALE;
}

@compute @workgroup_size(64)
fn score(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= cache { return; }
    var total = 0.0;
    for (var d = 0u; d < dim; d++) { total += query[id.y * dim + d] * keys[(id.y * cache + id.x) * dim + d]; }
    scores[id.y * ROW + id.x] = total * SCALE;
}

@compute @workgroup_size(WG)
fn softmax(@builtin(workgroup_id) head: vec3u, who: Invocation) {
    let base = head.x * ROW;
    var top = LOWEST;
    for (var i = who.index; i < ROW; i += WG) { top = max(top, scores[base + i]); }
    top = team_max(top, who, 0u);
    var total = 0.0;
    for (var i = who.index; i < ROW; i += WG) { total += exp(scores[base + i] - top); }
    total = team_sum(total, who, 1u);
    for (var i = who.index; i < ROW; i += WG) { scores[base + i] = exp(scores[base + i] - top) / total; }
}

@compute @workgroup_size(64)
fn weigh(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= dim { return; }
    var total = 0.0;
    for (var i = 0u; i < cache; i++) { total += scores[id.y * ROW + i] * values[(id.y * cache + i) * dim + id.x]; }
    result[id.y * dim + id.x] = total;
}
