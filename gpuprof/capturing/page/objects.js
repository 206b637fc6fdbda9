// Notes what the page makes, as WebGPU lets nobody ask afterwards. These files share one scope, with `config`.

const emit = globalThis[config.binding];
delete globalThis[config.binding];
if (!emit) return;
const refuse = (text) => globalThis.top === globalThis && emit("e" + JSON.stringify([{ type: "trouble", text }]));
if (!globalThis.GPUDevice) {
  if (location.protocol === "http:") refuse("this page has no WebGPU, which needs https:// or localhost");
  return;
}
if (!Uint8Array.prototype.toBase64) return refuse("this browser is too old, as a capture needs Chrome 140 or later");

const later = setTimeout.bind(globalThis);
const stringify = JSON.stringify;
const clock = performance.now.bind(performance);
// Each realm's clock has its own start.
const origin = performance.timeOrigin - config.epochMs;
const now = () => Math.round((origin + clock()) * 1000);
const text = (value) => String(value ?? "").slice(0, config.labelCharacters).toWellFormed();

// The browser's own methods, as functions of their object, so that neither these hooks nor the page's see our calls.
function methodsOf(type) {
  const methods = {};
  for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(type.prototype))) {
    if (typeof value === "function") methods[name] = Function.prototype.call.bind(value);
  }
  return methods;
}
const [Device, Queue, Encoder, Pass, Buffer, QuerySet] = [
  GPUDevice, GPUQueue, GPUCommandEncoder, GPUComputePassEncoder, GPUBuffer, GPUQuerySet,
].map(methodsOf);
const { MAP_READ, COPY_SRC, COPY_DST, UNIFORM, STORAGE, INDIRECT, QUERY_RESOLVE } = GPUBufferUsage;

// `replacement` gets the object, the browser's own method bound to it, and the arguments.
function hook(type, name, replacement) {
  const original = type?.prototype[name];
  if (!original) return;
  type.prototype[name] = {
    [name](...args) {
      return replacement(this, (...given) => original.apply(this, given), ...args);
    },
  }[name];
}

// The page sees the value that it asked for, as TensorFlow.js sorts its buffers by their usage.
function mask(type, name) {
  const descriptor = Object.getOwnPropertyDescriptor(type.prototype, name);
  const get = function () {
    return notes.get(this)?.[name] ?? descriptor.get.call(this);
  };
  Object.defineProperty(type.prototype, name, { ...descriptor, get });
}

// A descriptor may be an instance of a class, which spreading would not copy.
const changed = (descriptor, changes) =>
  new Proxy({}, { get: (_, key) => (Object.hasOwn(changes, key) ? changes[key] : descriptor?.[key]) });

const notes = new WeakMap();
let lastId = 0;
let events = [];

function note(object, facts) {
  notes.set(object, { id: ++lastId, ...facts });
  return object;
}

function record(event) {
  if (events.push(event) === 1) later(sendEvents, 50);
}

function sendEvents() {
  if (events.length) emit("e" + stringify(events));
  events = [];
}

// Equal things get one number, and `first` is called when that is new.
const numbers = new Map();
function intern(key, first) {
  if (!numbers.has(key)) {
    numbers.set(key, ++lastId);
    first?.(lastId);
  }
  return numbers.get(key);
}

hook(GPUAdapter, "requestDevice", async (adapter, request, descriptor) => {
  const asked = [...(descriptor?.requiredFeatures ?? [])];
  const canTime = adapter.features.has("timestamp-query");
  const device = await request(changed(descriptor, { requiredFeatures: canTime ? [...asked, "timestamp-query"] : asked }));
  const features = new Set(device.features);
  const isOurs = canTime && !asked.some((name) => name.includes("timestamp-query"));
  features.delete("timestamp-query");
  note(device, { device, timer: canTime ? new Timer(device) : null, features: isOurs ? features : undefined });
  notes.set(device.queue, notes.get(device));
  device.lost.then(({ reason, message }) => {
    if (reason !== "destroyed") record({ type: "trouble", text: text(`the page lost its device: ${message}`) });
  });
  const { vendor, architecture, description } = adapter.info;
  record({ type: "device", id: notes.get(device).id, adapter: text(description || `${vendor} ${architecture}`) });
  let errors = 0;
  device.addEventListener("uncapturederror", ({ error }) => {
    if (!errors++) record({ type: "trouble", text: `WebGPU reported an error: ${text(error.message.split("\n")[0])}` });
  });
  device.lost.then(({ reason, message }) => {
    if (reason !== "destroyed") record({ type: "trouble", text: `the device was lost: ${text(message)}` });
  });
  return device;
});
mask(GPUDevice, "features");

hook(GPUDevice, "createBuffer", (device, create, descriptor) => {
  const usage = descriptor?.usage;
  const isBound = usage & (STORAGE | UNIFORM | INDIRECT);
  const added = isBound ? COPY_SRC | (usage & STORAGE ? COPY_DST : 0) : 0;
  const buffer = create(added ? changed(descriptor, { usage: usage | added }) : descriptor);
  record({ type: "buffer", at_us: now(), label: text(buffer.label), size: buffer.size, usage: usage >>> 0 });
  return note(buffer, { usage: usage >>> 0, owner: idOf(device) });
});
mask(GPUBuffer, "usage");

function textureUsage({ usage, format, sampleCount = 1 }) {
  const { TEXTURE_BINDING, STORAGE_BINDING, COPY_SRC, COPY_DST } = GPUTextureUsage;
  if (!(usage & (TEXTURE_BINDING | STORAGE_BINDING)) || sampleCount > 1 || !config.texelBytes[format]) return usage;
  return usage | COPY_SRC | (usage & STORAGE_BINDING ? COPY_DST : 0);
}

hook(GPUDevice, "createTexture", (device, create, descriptor) =>
  note(create(changed(descriptor, { usage: textureUsage(descriptor) })), { usage: descriptor.usage >>> 0 }),
);
hook(globalThis.GPUCanvasContext, "configure", (context, configure, descriptor) => {
  configure(changed(descriptor, { usage: textureUsage(descriptor) }));
  note(context, { usage: descriptor.usage });
});
hook(globalThis.GPUCanvasContext, "getCurrentTexture", (context, get) => {
  const texture = get();
  return notes.has(texture) ? texture : note(texture, { usage: notes.get(context)?.usage });
});
mask(GPUTexture, "usage");

function describeView(texture, descriptor) {
  const { baseMipLevel: level = 0, baseArrayLayer: layer = 0, format = texture.format, dimension } = descriptor ?? {};
  const halved = (length) => Math.max(1, length >> level);
  const rest = texture.depthOrArrayLayers - layer;
  const layers = descriptor?.arrayLayerCount ?? { "2d": 1, cube: 6 }[dimension] ?? rest;
  const width = halved(texture.width);
  const texels = {
    format,
    width,
    height: halved(texture.height),
    layers: texture.dimension === "3d" ? halved(rest) : layers,
    row_bytes: Math.ceil((width * (config.texelBytes[format] ?? 0)) / 256) * 256,
  };
  const levels = descriptor?.mipLevelCount ?? texture.mipLevelCount - level;
  let obstacle;
  if (!notes.has(texture)) obstacle = "unseen";
  else if (texture.sampleCount > 1) obstacle = "multisampled";
  else if (!config.texelBytes[texture.format]) obstacle = "format";
  else if (levels > 1) obstacle = "mip-levels";
  else if ((descriptor?.swizzle ?? "rgba") !== "rgba") obstacle = "swizzled";
  const writable = texture.usage & GPUTextureUsage.STORAGE_BINDING && levels === 1 && obstacle !== "swizzled";
  return { texture, level, layer, texels, obstacle, writable };
}

hook(GPUTexture, "createView", (texture, create, ...args) => note(create(...args), describeView(texture, args[0])));

hook(GPUDevice, "createSampler", (device, create, ...args) => {
  const { magFilter = "nearest", minFilter = "nearest", compare = "" } = args[0] ?? {};
  const addresses = [..."UVW"].map((axis) => args[0]?.[`addressMode${axis}`] ?? "clamp-to-edge");
  return note(create(...args), { sampler: { mag_filter: magFilter, min_filter: minFilter, addresses, compare } });
});

hook(GPUDevice, "createBindGroupLayout", (device, create, descriptor) => {
  const entries = [...descriptor.entries];
  const dynamic = entries.filter((entry) => entry.buffer?.hasDynamicOffset).map((entry) => Number(entry.binding));
  return note(create(changed(descriptor, { entries })), { dynamic: dynamic.sort((a, b) => a - b) });
});

hook(GPUDevice, "createPipelineLayout", (device, create, descriptor) => {
  const groups = [...descriptor.bindGroupLayouts];
  return note(create(changed(descriptor, { bindGroupLayouts: groups })), { groups });
});
for (const type of [GPUComputePipeline, GPURenderPipeline]) {
  hook(type, "getBindGroupLayout", (pipeline, get, index) => {
    const given = notes.get(notes.get(pipeline)?.layout)?.groups[index];
    return note(get(index), { dynamic: notes.get(given)?.dynamic });
  });
}
hook(GPUDevice, "createRenderPipeline", (device, create, descriptor) =>
  note(create(descriptor), { layout: descriptor.layout }),
);
hook(GPUDevice, "createRenderPipelineAsync", async (device, create, descriptor) => {
  const { layout } = descriptor;
  return note(await create(descriptor), { layout });
});

function describeBuffer(buffer, offset = 0, size = buffer.size - offset) {
  const obstacle = notes.has(buffer) ? undefined : "unseen";
  return { buffer, offset: Number(offset), size: Number(size), obstacle, writable: buffer.usage & STORAGE };
}

function describeResource(resource) {
  if (resource instanceof GPUBuffer) return describeBuffer(resource);
  if (resource instanceof GPUTexture) return describeView(resource);
  if (resource.buffer) return describeBuffer(resource.buffer, resource.offset, resource.size);
  if (resource instanceof GPUExternalTexture) return { obstacle: "external" };
  return notes.get(resource) ?? { obstacle: "unseen", writable: true };
}

hook(GPUDevice, "createBindGroup", (device, create, descriptor) => {
  const entries = [...descriptor.entries];
  const group = create(changed(descriptor, { entries }));
  const bound = entries.map((entry) => ({ ...describeResource(entry.resource), binding: Number(entry.binding) }));
  bound.sort((a, b) => a.binding - b.binding);
  return note(group, { bound, dynamic: notes.get(descriptor.layout)?.dynamic ?? [] });
});

hook(GPUDevice, "createShaderModule", (device, create, descriptor) =>
  note(create(descriptor), { code: String(descriptor.code).toWellFormed() }),
);

// Read at once, as the page may change its descriptor while an async pipeline compiles.
function describePipeline(device, descriptor) {
  const at_us = now();
  const { module: shader, entryPoint, constants: given } = descriptor.compute;
  const code = notes.get(shader)?.code;
  const module = code === undefined ? 0 : intern(`module ${code}`, (id) => record({ type: "module", id, code }));
  const entry = String(entryPoint ?? "");
  const constants = Object.fromEntries(Object.entries(given ?? {}).map(([name, value]) => [name, Number(value)]).sort());
  const id = intern(stringify(["pipeline", notes.get(device)?.id, module, entry, constants]));
  const label = text(descriptor.label || shader.label);
  const { layout } = descriptor;
  return (pipeline) => {
    record({ type: "pipeline", id, at_us, until_us: now(), label, module, entry, constants });
    return note(pipeline, { id, label, layout });
  };
}

hook(GPUDevice, "createComputePipeline", (device, create, descriptor) =>
  describePipeline(device, descriptor)(create(descriptor)),
);
hook(GPUDevice, "createComputePipelineAsync", async (device, create, descriptor) => {
  const made = describePipeline(device, descriptor);
  return made(await keepingBusy(create(descriptor)));
});
