// Two matmuls as people first write them, with nothing unrolled. n is a multiple of 128.
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;

@compute @workgroup_size(16, 16)
fn elements(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0.0;
    for (var k = 0u; k < n; k++) { sum += a[id.y * n + k] * b[k * n + id.x]; }
    c[id.y * n + id.x] = sum;
}

// An 8 × 8 tile for each invocation, which stays in registers only if the driver unrolls these loops.
@compute @workgroup_size(16, 16)
fn tiles(@builtin(global_invocation_id) id: vec3u) {
    let row = 8u * id.y;
    let column = 8u * id.x;
    var sums: array<array<f32, 8>, 8>;
    for (var k = 0u; k < n; k++) {
        var right: array<f32, 8>;
        for (var j = 0u; j < 8u; j++) { right[j] = b[k * n + column + j]; }
        for (var i = 0u; i < 8u; i++) {
            let left = a[(row + i) * n + k];
            for (var j = 0u; j < 8u; j++) { sums[i][j] += left * right[j]; }
        }
    }
    for (var i = 0u; i < 8u; i++) {
        for (var j = 0u; j < 8u; j++) { c[(row + i) * n + column + j] = sums[i][j]; }
    }
}
