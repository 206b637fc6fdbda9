// Gives each dispatch a pass of its own, as only a pass can be timed, and only between passes can buffers be copied.

const FLUSH_MS = 100;

let dispatches = 0;
let hooksUs = 0;
// All that we have set going. Each of the page's waits also waits for it, as a page may end once it has its results.
let delivered = Promise.resolve();
const busy = new Set();
const unflushed = new Set();

function keepingBusy(promise) {
  const settled = promise.then(() => {}, () => {}).then(() => busy.delete(settled));
  busy.add(settled);
  return promise;
}

function then(work) {
  delivered = delivered.then(work).then(sendEvents, sendEvents);
}

function flush() {
  const started = now();
  sendEvents();
  for (const { device, timer } of unflushed) {
    const done = (timer?.read() ?? Queue.onSubmittedWorkDone(device.queue)).catch(() => {});
    then(() => done);
  }
  unflushed.clear();
  hooksUs += now() - started;
  return delivered;
}

hook(GPUDevice, "createCommandEncoder", (device, create, ...args) => {
  const encoder = create(...args);
  const owner = notes.get(device);
  return owner ? note(encoder, { encoder, owner, commands: [], stamps: [], snapshots: [], scopes: [], passes: 0 }) : encoder;
});

hook(GPUCommandEncoder, "finish", (encoder, finish, ...args) => {
  const buffer = finish(...args);
  if (notes.has(encoder)) notes.set(buffer, notes.get(encoder));
  return buffer;
});

// `effect` gets the notes on the encoder, after the browser has done what the page asked.
function follow(name, effect) {
  hook(GPUCommandEncoder, name, (encoder, original, ...args) => {
    const result = original(...args);
    if (notes.has(encoder)) effect(notes.get(encoder), ...args);
    return result;
  });
}

const idOf = (object) => notes.get(object)?.id ?? 0;
follow("pushDebugGroup", ({ scopes }, label) => scopes.push(text(label)));
follow("popDebugGroup", ({ scopes }) => scopes.pop());
follow("beginRenderPass", ({ commands }, { label }) => commands.push({ type: "render", label: text(label) }));
for (const name of ["copyBufferToTexture", "copyTextureToBuffer", "copyTextureToTexture"]) {
  follow(name, ({ commands }) => commands.push({ type: "texturecopy" }));
}
follow("clearBuffer", ({ commands }, buffer, offset = 0, size = buffer.size - offset) =>
  commands.push({ type: "copy", target: idOf(buffer), target_offset: whole(offset), size: whole(size) }),
);
follow("copyBufferToBuffer", ({ commands }, source, ...rest) => {
  const [from, target, to, size = source.size - from] = rest[0] instanceof GPUBuffer ? [0, rest[0], 0, rest[1]] : rest;
  const sides = { source: idOf(source), source_offset: whole(from), target: idOf(target), target_offset: whole(to) };
  commands.push({ type: "copy", ...sides, size: whole(size), to_host: Boolean(target.usage & MAP_READ) });
});

function whole(value) {
  return Math.max(0, Math.trunc(Number(value)) || 0);
}

// The page's own timestamps still go round its dispatches.
function stampOnly(descriptor, key) {
  const writes = descriptor?.timestampWrites;
  const timestampWrites = writes?.[key] === undefined ? undefined : { querySet: writes.querySet, [key]: writes[key] };
  return { label: descriptor?.label, timestampWrites };
}

// The page's pass is ended at once. From then on it only holds what the page sets.
hook(GPUCommandEncoder, "beginComputePass", (encoder, begin, descriptor) => {
  const recording = notes.get(encoder);
  if (!recording) return begin(descriptor);
  const pass = begin(stampOnly(descriptor, "beginningOfPassWriteIndex"));
  Pass.end(pass);
  recording.passes++;
  const ending = stampOnly(descriptor, "endOfPassWriteIndex");
  return note(pass, { recording, ending, scopes: [text(pass.label)], groups: new Map(), immediates: new Uint8Array() });
});

function replace(name, replacement) {
  hook(GPUComputePassEncoder, name, (pass, original, ...args) =>
    notes.has(pass) ? void replacement(notes.get(pass), ...args) : original(...args),
  );
}

function inOwnPass({ recording }, descriptor, work) {
  const pass = Encoder.beginComputePass(recording.encoder, descriptor);
  try {
    work?.(pass);
  } finally {
    Pass.end(pass);
  }
}

replace("setPipeline", (state, pipeline) => (state.pipeline = pipeline));
replace("pushDebugGroup", (state, label) => state.scopes.push(text(label)));
replace("popDebugGroup", (state) => state.scopes.pop());
replace("insertDebugMarker", () => {});
replace("writeTimestamp", (state, ...args) => inOwnPass(state, {}, (pass) => Pass.writeTimestamp(pass, ...args)));
replace("end", (state) => state.ending.timestampWrites && inOwnPass(state, state.ending));
replace("setBindGroup", (state, index, group, data = [], start, length) => {
  const offsets = [...(start === undefined ? data : data.subarray(start, start + length))].map(Number);
  if (group) state.groups.set(Number(index), { group, offsets });
  else state.groups.delete(Number(index));
});
replace("setImmediates", (state, offset, data, start = 0, count) => {
  const unit = data.BYTES_PER_ELEMENT ?? 1;
  const size = count === undefined ? data.byteLength - start * unit : count * unit;
  const immediates = new Uint8Array(Math.max(state.immediates.length, offset + size));
  immediates.set(state.immediates);
  immediates.set(new Uint8Array(data.buffer ?? data, (data.byteOffset ?? 0) + start * unit, size), offset);
  state.immediates = immediates;
});
replace("dispatchWorkgroups", (state, ...args) => {
  const [x, y = 1, z = 1] = args;
  dispatch(state, [x, y, z].map(whole), [], (pass) => Pass.dispatchWorkgroups(pass, ...args));
});
replace("dispatchWorkgroupsIndirect", (state, buffer, offset) => {
  const counts = { ...describeBuffer(buffer, offset, 12), writable: false, group: -1, binding: 0 };
  dispatch(state, [], [counts], (pass) => Pass.dispatchWorkgroupsIndirect(pass, buffer, offset));
});

function boundParts(state) {
  return [...state.groups].sort(([a], [b]) => a - b).flatMap(([index, { group, offsets }]) => {
    const { bound, dynamic } = notes.get(group) ?? {};
    // Without its offsets, what a trial run wrote could not be put back.
    if (dynamic?.length !== offsets.length) return [{ group: index, binding: 0, obstacle: "unseen", writable: true }];
    return bound.map((part) => {
      const more = offsets[dynamic.indexOf(part.binding)] ?? 0;
      return { ...part, group: index, offset: part.offset + more };
    });
  });
}

function sizeOf({ texels, size }) {
  return texels ? `${texels.format} ${texels.width}x${texels.height}x${texels.layers}` : String(size ?? "");
}

function dispatch(state, workgroups, counts, call) {
  const started = now();
  const { recording } = state;
  const { id: deviceId, device, timer } = recording.owner;
  const run = (timestampWrites) =>
    inOwnPass(state, { label: state.ending.label, timestampWrites }, (pass) => {
      if (state.pipeline) Pass.setPipeline(pass, state.pipeline);
      for (const [index, { group, offsets }] of state.groups) Pass.setBindGroup(pass, index, group, offsets);
      if (state.immediates.length) Pass.setImmediates(pass, 0, state.immediates);
      call(pass);
    });
  const parts = boundParts(state);
  const pipeline = notes.get(state.pipeline);
  const sizes = parts.map((part) => [part.group, part.binding, sizeOf(part)]);
  const facts = { device: deviceId, pipeline: pipeline?.id ?? 0, workgroups, sizes };
  const shape = intern(stringify(facts), (id) => record({ type: "shape", id, ...facts }));
  const scope = text([...recording.scopes, ...state.scopes].filter(Boolean).join(" / "));
  const label = text(state.pipeline?.label) || (pipeline?.label ?? "");
  const command = { type: "dispatch", number: ++dispatches, shape, label, scope };
  const snapshot = claimSnapshot(device, command, [...parts, ...counts], state.immediates.toBase64());
  if (snapshot) {
    snapshot.take(recording.encoder, run);
    recording.snapshots.push(snapshot);
  }
  const stamp = timer?.take(command.number);
  run(stamp?.writes);
  if (stamp) recording.stamps.push(stamp);
  recording.commands.push(command);
  hooksUs += now() - started;
}

hook(GPUQueue, "submit", (queue, submit, given) => {
  const buffers = [...given];
  const at_us = now();
  submit(buffers);
  const owner = notes.get(queue);
  if (!owner) return;
  const recordings = buffers.map((buffer) => notes.get(buffer)).filter(Boolean);
  const commands = recordings.flatMap((recording) => recording.commands);
  const passes = recordings.reduce((sum, recording) => sum + recording.passes, 0);
  record({ type: "submit", at_us, device: owner.id, commands, passes, hooks_us: hooksUs });
  hooksUs = 0;
  for (const buffer of buffers) notes.delete(buffer);
  for (const stamp of recordings.flatMap((recording) => recording.stamps)) owner.timer.due.push(stamp);
  if (!unflushed.size) later(flush, FLUSH_MS);
  unflushed.add(owner);
  for (const snapshot of recordings.flatMap((recording) => recording.snapshots)) {
    snapshot.isSubmitted = true;
    then(() => snapshot.deliver());
  }
  for (const { shape } of commands) doubtClaim(shape);
});

hook(GPUQueue, "writeBuffer", (queue, write, ...args) => {
  write(...args);
  const [, , data, start = 0, count] = args;
  const unit = data.BYTES_PER_ELEMENT ?? 1;
  record({ type: "write", at_us: now(), size: whole(count === undefined ? data.byteLength - start * unit : count * unit) });
});
hook(GPUQueue, "writeTexture", (queue, write, ...args) => {
  write(...args);
  record({ type: "write", at_us: now(), size: whole(args[1].byteLength) });
});

async function wait(promise, device, size, buffer = 0) {
  const at_us = now();
  const ours = flush();
  try {
    await promise;
  } finally {
    const until_us = now();
    record({ type: "wait", at_us, until_us, device, size, buffer });
    await ours;
    hooksUs += Math.max(0, now() - Math.max(until_us, waitedUntil));
    waitedUntil = now();
  }
}
// Waits overlap, and their delay counts once.
let waitedUntil = 0;

hook(GPUQueue, "onSubmittedWorkDone", (queue, done) => wait(done(), idOf(queue), 0));
hook(GPUBuffer, "mapAsync", (buffer, map, ...args) => {
  const [mode, offset = 0, size = buffer.size - offset] = args;
  const isRead = mode & GPUMapMode.READ && notes.has(buffer);
  return isRead ? wait(map(...args), notes.get(buffer).owner, whole(size), idOf(buffer)) : map(...args);
});

hook(GPUDevice, "destroy", (device, destroy) => void flush().then(() => destroy()));

// For gpuprof, before it closes the page. It resolves once the GPU is idle and all has been sent.
Object.defineProperty(globalThis, Symbol.for(config.binding), { value: () => Promise.all([flush(), ...busy]).then(sendEvents) });
