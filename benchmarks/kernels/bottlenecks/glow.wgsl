// Works out each pixel's brightness from its temperature.

@group(0) @binding(0) var<storage, read> levels: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

fn kelvin(level: u32) -> f32 {
    return 1000.0 + 20.0 * f32(level);
}

// Planck's law, summed over 48 bands of visible light.
fn radiance(temperature: f32) -> f32 { // Slow: an exponential and two divisions for each band.
    var total = 0.0;
    #pragma unroll
    for (var band = 0u; band < 48u; band++) {
        let microns = 0.38 + 0.008 * f32(band);
        total += 1.0 / (pow(microns, 5.0) * (exp(14388.0 / (microns * temperature)) - 1.0));
    }
    return total;
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= n { return; }
    let temperature = kelvin(levels[id.x]);
    let brightness = radiance(temperature); // Slow: its call.
    y[id.x] = sqrt(brightness);
}
