// What the tests' pages share. `say` prints a digest of a buffer, so that a run can be compared with another.
export async function open(features = []) {
  const adapter = await navigator.gpu.requestAdapter();
  const device = await adapter.requestDevice({ requiredFeatures: features });
  const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const gpu = {
    device,
    buffer(data, usage = STORAGE | COPY_SRC) {
      const buffer = device.createBuffer({ size: data.byteLength, usage, mappedAtCreation: true });
      new Uint8Array(buffer.getMappedRange()).set(new Uint8Array(data.buffer));
      buffer.unmap();
      return buffer;
    },
    ramp: (count, start = 1) => gpu.buffer(Float32Array.from({ length: count }, (_, i) => start + i)),
    zeros: (count, more = 0) => device.createBuffer({ size: 4 * count, usage: STORAGE | COPY_SRC | more }),
    describe: (label, code, constants, layout = "auto") => ({
      label, layout, compute: { module: device.createShaderModule({ code }), constants },
    }),
    pipeline: (...args) => device.createComputePipeline(gpu.describe(...args)),
    group: (pipeline, ...resources) => device.createBindGroup({
      layout: pipeline.getBindGroupLayout(0),
      entries: resources.map((each, binding) => ({ binding, resource: each instanceof GPUBuffer ? { buffer: each } : each })),
    }),
    submit(record) {
      const encoder = device.createCommandEncoder();
      record(encoder);
      device.queue.submit([encoder.finish()]);
    },
    dispatch(encoder, pipeline, resources, ...counts) {
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, gpu.group(pipeline, ...resources));
      pass.dispatchWorkgroups(...counts);
      pass.end();
    },
    run: (...args) => gpu.submit((encoder) => gpu.dispatch(encoder, ...args)),
    async say(name, buffer) {
      const staging = device.createBuffer({ size: buffer.size, usage: MAP_READ | COPY_DST });
      gpu.submit((encoder) => encoder.copyBufferToBuffer(buffer, 0, staging, 0, buffer.size));
      await staging.mapAsync(GPUMapMode.READ);
      const digest = new Uint32Array(staging.getMappedRange()).reduce((sum, word) => (Math.imul(sum, 31) + word) >>> 0, 7);
      console.log(`result ${name} ${digest}`);
    },
  };
  return gpu;
}

export const unary = (expression, head = "") => `${head}
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    if i < arrayLength(&y) { y[i] = ${expression}; }
}`;

export async function simple(label, expression) {
  const gpu = await open();
  const y = gpu.zeros(64);
  gpu.run(gpu.pipeline(label, unary(expression)), [gpu.ramp(64), y], 1);
  await gpu.say(label, y);
  return gpu;
}
