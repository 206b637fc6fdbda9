// The sink is one more key, with no value: it takes a share of the softmax, and adds nothing to the result.

#import unit::Unit

@group(0) @binding(0) var<storage, read> query: array<Unit>;
@group(0) @binding(1) var<storage, read> sink: array<Unit>;
@group(0) @binding(2) var<storage, read> keys: array<Unit>;
@group(0) @binding(3) var<storage, read> values: array<Unit>;
@group(0) @binding(4) var<storage, read_write> result: array<Unit>;

const UNITS = u32(dim / VEC);
const SCALE = 1.0 / sqrt(f32(dim));
