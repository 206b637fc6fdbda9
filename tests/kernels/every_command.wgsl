// A step of a work queue, which uses every kind of command. A `state` moves on in a way that shows any missed step.

@group(0) @binding(0) var<storage, read> state: array<u32>;
@group(0) @binding(1) var<storage, read_write> next: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<u32, 3>;
@group(0) @binding(3) var<storage, read_write> tally: atomic<u32>;
@group(0) @binding(4) var<storage, read_write> totals: array<u32>;
@group(1) @binding(0) var<uniform> turn: u32;

@compute @workgroup_size(1)
fn choose() { counts = array(1 + state[0] % 5, 2, 1); }

@compute @workgroup_size(1)
fn visit() { atomicAdd(&tally, 1u); }

@compute @workgroup_size(8)
fn advance(@builtin(local_invocation_index) i: u32) {
    next[i] = (3 * state[(i + 1) % 8] + atomicLoad(&tally) + turn) % 1009;
    totals[i] += state[i] + arrayLength(&totals);
}
