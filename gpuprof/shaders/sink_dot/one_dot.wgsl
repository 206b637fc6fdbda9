// One invocation walks a whole pair of vectors. Its neighbours are `dim` floats away, so loads do not coalesce,
// and each addition waits for the one before.

@group(0) @binding(0) var<storage, read> queries: array<f32>;
@group(0) @binding(1) var<storage, read> sinks: array<f32>;
@group(0) @binding(2) var<storage, read_write> dots: array<f32>;

fn one_dot(row: u32) {
    var total = 0.0;
    for (var i = row * dim; i < (row + 1u) * dim; i++) { total += queries[i] * sinks[i]; }
    dots[row] = total;
}
