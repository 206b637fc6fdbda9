// A peer: the tiny dispatch under Dawn in Node. Prints microseconds of wall time for each dispatch, as JSON.
// Usage: node dawn.mjs FOLDER_WITH_NODE_MODULES tiny.wgsl
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const entry = createRequire(resolve(process.argv[2], "x.js")).resolve("webgpu");
const { create, globals } = await import(pathToFileURL(entry));
const { GPUBufferUsage: usage, GPUMapMode } = globals;
// Dawn crashes if this is collected.
globalThis.gpu = create([]);
const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
const device = await adapter.requestDevice();
const module = device.createShaderModule({ code: readFileSync(process.argv[3], "utf8") });
const pipeline = device.createComputePipeline({ layout: "auto", compute: { module } });
const buffer = device.createBuffer({ size: 4, usage: usage.STORAGE | usage.COPY_SRC });
const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: [{ binding: 0, resource: { buffer } }] });
let dispatched = 0;

async function run(submits, perSubmit, setOnce) {
  const started = performance.now();
  for (let s = 0; s < submits; s++) {
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    for (let d = 0; d < perSubmit; d++) {
      if (d === 0 || !setOnce) {
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, group);
      }
      pass.dispatchWorkgroups(1);
    }
    pass.end();
    device.queue.submit([encoder.finish()]);
  }
  await device.queue.onSubmittedWorkDone();
  dispatched += submits * perSubmit;
  return ((performance.now() - started) * 1000) / (submits * perSubmit);
}

async function median(...shape) {
  const times = [];
  for (const end = performance.now() + 1000; performance.now() < end || times.length < 5; ) times.push(await run(...shape));
  return times.sort((a, b) => a - b)[times.length >> 1];
}

await median(16, 1024, true);
await median(16, 1024, true);
const figures = {
  adapter: adapter.info.device,
  chunks: await median(16, 1024, false),
  chunks_set_once: await median(16, 1024, true),
  submit_each: await median(512, 1, false),
};
const readback = device.createBuffer({ size: 4, usage: usage.MAP_READ | usage.COPY_DST });
const encoder = device.createCommandEncoder();
encoder.copyBufferToBuffer(buffer, 0, readback, 0, 4);
device.queue.submit([encoder.finish()]);
await readback.mapAsync(GPUMapMode.READ);
if (new Uint32Array(readback.getMappedRange())[0] !== dispatched) throw new Error("Dawn's count is wrong");
console.log(JSON.stringify(figures));
process.exit(0);
