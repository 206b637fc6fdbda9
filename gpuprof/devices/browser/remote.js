// Takes calls from gpuprof's worker and answers them. A message is a length, JSON, and then the bytes it refers to.

function pack(value) {
  const blobs = [];
  let size = 0;
  const refer = (_, item) => (item instanceof Uint8Array ? (blobs.push(item), { $bytes: [size, (size += item.length)] }) : item);
  const head = new TextEncoder().encode(JSON.stringify(value, refer));
  return new Blob([new Uint32Array([head.length]), head, ...blobs]);
}

function unpack(buffer) {
  const body = 4 + new DataView(buffer).getUint32(0, true);
  const fetchBytes = (_, item) => (item?.$bytes ? new Uint8Array(buffer.slice(body + item.$bytes[0], body + item.$bytes[1])) : item);
  return JSON.parse(new TextDecoder().decode(buffer.slice(4, body)), fetchBytes);
}

// onnxruntime-web, as a careful user would run it: tensors stay on the GPU, and the captured graph is replayed.
class Graph {
  static async open(model, feeds, outputs, capture) {
    const ort = await import("./ort/ort.all.min.mjs");
    Object.assign(ort.env.wasm, { wasmPaths: new URL("ort/", location.href).href, numThreads: 1 });
    const create = (enableGraphCapture) => ort.InferenceSession.create(model, { executionProviders: ["webgpu"], enableGraphCapture, preferredOutputLocation: "gpu-buffer" });
    const graph = Object.assign(new Graph(), { version: ort.env.versions.web, captured: capture, buffers: new Map(), poison: outputs });
    graph.session = await create(capture).catch(() => ((graph.captured = false), create(false)));
    graph.player = new Player(await ort.env.webgpu.device);
    const upload = ({ name, type, shape, data }) => {
      graph.buffers.set(name, graph.player.buffer(roundUp(data.length, 16), data));
      return [name, ort.Tensor.fromGpuBuffer(graph.buffers.get(name), { dataType: type, dims: shape })];
    };
    graph.feeds = Object.fromEntries(feeds.map(upload));
    await graph.run(1);
    return graph;
  }

  async run(batch) {
    const started = performance.now();
    for (let i = 0; i < batch; i++) {
      // A captured graph writes to the same outputs each time. Any other makes new ones.
      if (!this.captured) for (const tensor of Object.values(this.results ?? {})) tensor.dispose();
      const results = await this.session.run(this.feeds);
      if (!this.captured || !this.results) this.results = results;
    }
    const encode_us = (performance.now() - started) * 1000;
    await this.player.device.queue.onSubmittedWorkDone();
    return { wall_us: Math.max(1, (performance.now() - started) * 1000), encode_us };
  }

  async outputs() {
    for (const { name, data } of this.poison) this.player.device.queue.writeBuffer(this.results[name].gpuBuffer, 0, data);
    await this.run(1);
    const found = [];
    for (const { name, data } of this.poison) {
      found.push(await this.player.download(data.length, (encoder, staging) => encoder.copyBufferToBuffer(this.results[name].gpuBuffer, 0, staging, 0, data.length)));
    }
    return found;
  }

  async release() {
    await this.session.release();
    for (const buffer of this.buffers.values()) buffer.destroy();
  }
}

// Names this visit to the server, which serves one.
let tab = "";

async function post(name, value) {
  const response = await fetch(name, { method: "POST", body: pack(value), headers: { "X-Tab": tab } });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { status: response.status });
  return response;
}

// It ends only by throwing, once the worker has gone. `around` is given each call's words, and a function that does it.
async function serve(around = (_, perform) => perform()) {
  // This request never ends. When its connection closes, the worker knows that the page has gone.
  fetch("alive", { headers: { "X-Tab": tab } }).catch(() => {});
  const held = new Map();
  let player;
  let reported = 0;
  const progress = (share) => {
    if (performance.now() - reported < 200) return;
    reported = performance.now();
    post("progress", share).catch(() => {});
  };
  const calls = {
    open: async () => (player = await Player.open()).adapter,
    ping: () => null,
    isApple: () => /Macintosh|iPhone|iPad/.test(navigator.userAgent),
    messages: (plan) =>
      Promise.all(plan.modules.map(async (code) => {
        player.device.pushErrorScope("validation");
        const module = player.device.createShaderModule({ code });
        player.device.popErrorScope();
        const { messages } = await module.getCompilationInfo();
        return messages.map(({ type, message, lineNum, offset, length }) => ({ type, text: message, line: lineNum, offset, length }));
      })),
    compile: async (plan) => void (await player.compile(plan)),
    load: async (key, plan, contents) => void held.set(key, new Loaded(player, plan, await player.compile(plan), contents)),
    loadGraph: async (key, ...parts) => {
      const { version, captured } = held.set(key, await Graph.open(...parts)).get(key);
      return { version, captured };
    },
    use: (key, method, ...rest) => held.get(key)[method](...rest, progress),
    release: async (key) => {
      await held.get(key).release();
      held.delete(key);
    },
  };
  try {
    for (let answer = null; ; ) {
      const [name, ...rest] = unpack(await (await post("next", answer)).arrayBuffer());
      try {
        const call = () => around([name, ...rest], async () => calls[name](...rest));
        answer = { value: (await (player ? player.guarded(call) : call())) ?? null };
      } catch (error) {
        answer = { error: String(error?.message ?? error), where: error?.where ?? null };
      }
    }
  } finally {
    player?.device.destroy();
  }
}
