// A hammer (node 0) strikes the end of an elastic bar (nodes 1 to n - 1), stepped by velocity Verlet.
// Element i joins node i to node i + 1. Element 0 is the hammer's tip, which can push and cannot pull.
//
// Each stage is a plain function of an item and a step, and reads what the stage before it wrote. A stage does very
// little, so what matters is the cost of waiting between stages, and that is the strategy's business.

@group(0) @binding(0) var<storage, read> table: array<f32>;
@group(0) @binding(1) var<storage, read_write> state: array<f32>;
@group(0) @binding(2) var<storage, read_write> acceleration: array<f32>;
@group(0) @binding(3) var<storage, read_write> force: array<f32>;

// Where each row of `table` starts.
const INVERSE_MASS = 0u;
const STIFFNESS = 1u * n;
const DAMPING = 2u * n;

// Where each row of `state` starts. Strain is integrated, as differences of positions would lose its digits.
const POSITION = 0u;
const VELOCITY = 1u * n;
const ACCELERATION = 2u * n;
const MOVED = 3u * n;
const STRAIN = 4u * n;
const STRESS = 5u * n;

fn across(row: u32, i: u32) -> f32 { return state[row + min(i + 1u, n - 1u)] - state[row + i]; }

fn kick(i: u32, step: u32) { state[VELOCITY + i] += 0.5 * dt * state[ACCELERATION + i]; }

fn drift(i: u32, step: u32) {
    let moved = dt * state[VELOCITY + i];
    state[POSITION + i] += moved;
    state[MOVED + i] = moved;
}

fn stretch(i: u32, step: u32) { state[STRAIN + i] += across(MOVED, i); }

fn load(i: u32, step: u32) {
    state[STRESS + i] = table[STIFFNESS + i] * state[STRAIN + i] + table[DAMPING + i] * across(VELOCITY, i);
}

fn contact(i: u32, step: u32) {
    let pressure = max(-state[STRESS], 0.0);
    state[STRESS] = -pressure;
    force[step] = pressure;
}

fn accelerate(i: u32, step: u32) {
    let behind = select(state[STRESS + max(i, 1u) - 1u], 0.0, i == 0u);
    state[ACCELERATION + i] = table[INVERSE_MASS + i] * (state[STRESS + i] - behind);
}

fn settle(i: u32, step: u32) { kick(i, step); }

fn record(i: u32, step: u32) { acceleration[step] = state[ACCELERATION + min(probe, n - 1u)]; }
