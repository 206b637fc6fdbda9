// Each stage is a plain function of an item and a step. gpuprof writes the entry points that call them.

@group(0) @binding(0) var<storage, read_write> heat: array<f32>;
@group(0) @binding(1) var<storage, read_write> flow: array<f32>;

fn measure(i: u32, step: u32) {
    flow[i] = rate * (heat[(i + 1u) % n] - heat[i]);
}

fn spread(i: u32, step: u32) {
    heat[i] += flow[i] - flow[(i + n - 1u) % n];
}
