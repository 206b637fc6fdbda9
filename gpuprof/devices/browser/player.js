// Plays plans on WebGPU. It knows nothing of kernels or strategies: see gpuprof/plan/model.py for what a plan is.
// scripts.py defines the constants that it shares with Python.

const LANGUAGE_FEATURES = { subgroup_id: "subgroup_id", immediate_address_space: "immediates" };

const roundUp = (value, multiple) => Math.ceil(value / multiple) * multiple;
// A function, as a browser without WebGPU lacks these names and must still run far enough to say so.
const usualUsage = () => GPUBufferUsage.STORAGE | GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_SRC;
const gcd = (a, b) => (b ? gcd(b, a % b) : a);

class Rejected extends Error {
  constructor(message, where) {
    super(message);
    this.where = where;
  }
}

async function browserName() {
  const brands = (await navigator.userAgentData?.getHighEntropyValues(["fullVersionList"]))?.fullVersionList ?? [];
  const named = brands.filter(({ brand }) => !/not.*brand/i.test(brand));
  const found = named.find(({ brand }) => brand !== "Chromium") ?? named[0];
  if (found) return `${found.brand} ${found.version}`;
  return (navigator.userAgent.match(/(Firefox|Chrome|Version)\/[\d.]+/)?.[0] ?? "A browser").replace("Version", "Safari").replace("/", " ");
}

// The largest that multiplies f16 and sums in f32.
function matrixShape(configs = []) {
  const usable = [...configs].filter((config) => config.componentType === "f16" && config.resultComponentType === "f32");
  const shapes = usable.map(({ M, N, K }) => ({ m: M, n: N, k: K }));
  const volume = ({ m, n, k }) => m * n * k;
  return shapes.sort((a, b) => volume(b) - volume(a))[0] ?? null;
}

class Player {
  static async open() {
    if (!navigator.gpu) throw new Error("this browser has no WebGPU, or the page is not a file, on localhost or on https");
    const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) throw new Error("this browser has WebGPU but no adapter; its GPU may be blocked, or acceleration turned off");
    const requiredLimits = {};
    for (const name in adapter.limits) if (name.startsWith("max")) requiredLimits[name] = adapter.limits[name];
    const features = WANTED_FEATURES.filter((name) => adapter.features.has(name));
    const format_features = FORMAT_FEATURES.filter((name) => adapter.features.has(name));
    const player = new Player(await adapter.requestDevice({ requiredFeatures: [...features, ...format_features], requiredLimits }));
    const language = Object.keys(LANGUAGE_FEATURES).filter((name) => navigator.gpu.wgslLanguageFeatures?.has(name));
    const { vendor, architecture, device, description, isFallbackAdapter } = adapter.info;
    const name = description || [vendor, architecture, device].filter(Boolean).join(" ") || "unnamed adapter";
    const dashed = (key) => key.replace(/([A-Z]|\dD)/g, (part) => `-${part.toLowerCase()}`);
    const hasMatrices = features.includes(SUBGROUP_MATRIX) && features.includes("shader-f16");
    player.adapter = {
      name,
      backend: "WebGPU",
      driver: adapter.info.driver || [vendor, architecture].filter(Boolean).join(" "),
      kind: isFallbackAdapter || /swiftshader|llvmpipe/i.test(name) ? "software" : "unknown",
      features: [...features, ...language.map((key) => LANGUAGE_FEATURES[key])],
      format_features,
      limits: Object.fromEntries(Object.entries(requiredLimits).map(([key, value]) => [dashed(key), value])),
      browser: await browserName(),
      subgroup_size: adapter.info.subgroupMaxSize ?? 0,
      matrix: hasMatrices ? matrixShape(adapter.info.subgroupMatrixConfigs) : null,
    };
    return player;
  }

  constructor(device) {
    this.device = device;
    this.querySets = [];
    this.tickNs = 0;
    this.latestStamp = 0n;
    device.lost.then(({ message }) => (this.lost = message || "no reason given"));
  }

  // Errors arrive apart from the calls that cause them, and must not pass for a fast run.
  async guarded(work) {
    this.device.pushErrorScope("out-of-memory");
    this.device.pushErrorScope("validation");
    const outcome = await Promise.allSettled([work()]);
    const errors = [await this.device.popErrorScope(), await this.device.popErrorScope()].filter(Boolean);
    if (this.lost) throw new Error(`the browser lost its device: ${this.lost}`);
    // A pipeline's own error says only that its layout is invalid, and the first error says why.
    if (outcome[0].reason?.where?.pipeline !== undefined && errors.length) outcome[0].reason.message = errors[0].message;
    if (outcome[0].reason instanceof Rejected) throw outcome[0].reason;
    if (errors.length || outcome[0].reason) throw errors.length ? new Error(errors[0].message) : outcome[0].reason;
    return outcome[0].value;
  }

  async compile(plan) {
    const modules = plan.modules.map((code) => this.device.createShaderModule({ code }));
    for (const [index, module] of modules.entries()) {
      const error = (await module.getCompilationInfo()).messages.find(({ type }) => type === "error");
      if (error) throw new Rejected(error.message, { module: index, line: error.lineNum, column: error.linePos, length: error.length });
    }
    const compiled = [];
    for (const [index, { module, entry, constants, bindings, immediate }] of plan.pipelines.entries()) {
      const args = (name) => plan.args.find((item) => item.name === name);
      const texture = (name) => plan.resources.find((item) => item.name === name);
      const describe = ({ binding, resource, kind, type, view }) => ({
        binding,
        visibility: GPUShaderStage.COMPUTE,
        ...{
          buffer: { buffer: { type, hasDynamicOffset: args(resource)?.mode === "dynamic" } },
          texture: { texture: { sampleType: type, viewDimension: view, multisampled: texture(resource)?.samples > 1 } },
          "storage-texture": { storageTexture: { access: type, viewDimension: view, format: texture(resource)?.format } },
          sampler: { sampler: { type } },
        }[kind],
      });
      const groups = Array.from({ length: Math.max(0, ...bindings.map(({ group }) => group + 1)) }, (_, g) => bindings.filter(({ group }) => group === g));
      const layouts = groups.map((members) => this.device.createBindGroupLayout({ entries: members.map(describe) }));
      const layout = this.device.createPipelineLayout({ bindGroupLayouts: layouts, immediateSize: args(immediate)?.size_bytes ?? 0 });
      try {
        const pipeline = await this.device.createComputePipelineAsync({ layout, compute: { module: modules[module], entryPoint: entry, constants } });
        compiled.push({ pipeline, groups, layouts, immediate: args(immediate) });
      } catch (error) {
        throw new Rejected(error.message, { module, pipeline: index });
      }
    }
    return compiled;
  }

  buffer(size, data, usage = usualUsage()) {
    const buffer = this.device.createBuffer({ size, usage: usage | GPUBufferUsage.COPY_DST });
    if (data) this.device.queue.writeBuffer(buffer, 0, data);
    return buffer;
  }

  async submit(record) {
    const encoder = this.device.createCommandEncoder();
    record(encoder);
    this.device.queue.submit([encoder.finish()]);
    await this.device.queue.onSubmittedWorkDone();
  }

  async download(size, copy) {
    const staging = this.buffer(size, null, GPUBufferUsage.MAP_READ);
    await this.submit((encoder) => copy(encoder, staging));
    await staging.mapAsync(GPUMapMode.READ);
    const bytes = new Uint8Array(staging.getMappedRange().slice());
    staging.destroy();
    return bytes;
  }

  canStamp(pairs) {
    const needed = Math.ceil((2 * pairs) / QUERIES_IN_A_SET);
    if (!this.device.features.has("timestamp-query") || needed > MAX_QUERY_SETS) return false;
    while (this.querySets.length < needed) this.querySets.push(this.device.createQuerySet({ type: "timestamp", count: QUERIES_IN_A_SET }));
    return true;
  }

  async readStamps(pairs, wallUs) {
    const resolved = this.buffer(16 * pairs, null, GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC);
    const bytes = await this.download(16 * pairs, (encoder, staging) => {
      for (let first = 0; first < 2 * pairs; first += QUERIES_IN_A_SET) {
        encoder.resolveQuerySet(this.querySets[first / QUERIES_IN_A_SET], 0, Math.min(QUERIES_IN_A_SET, 2 * pairs - first), resolved, 8 * first);
      }
      encoder.copyBufferToBuffer(resolved, 0, staging, 0, 16 * pairs);
    });
    resolved.destroy();
    return this.spans([...new BigUint64Array(bytes.buffer)], wallUs);
  }

  // Pairs of microseconds. None if a stamp is missing, cannot be true, is left from an earlier batch, or runs backwards.
  spans(stamps, wallUs) {
    if (stamps.includes(0n) || stamps.includes(BigInt(FAILED_STAMP))) return [];
    const earliest = stamps.reduce((a, b) => (a < b ? a : b));
    const latest = stamps.reduce((a, b) => (a > b ? a : b));
    if (Number(latest - earliest) / 1000 > WALL_FACTOR * wallUs + WALL_SLACK_US) return [];
    const stale = earliest < this.latestStamp;
    this.latestStamp = latest;
    const times = stamps.map((stamp) => Number(stamp - stamps[0]));
    const spans = Array.from({ length: times.length / 2 }, (_, i) => [times[2 * i] / 1000, times[2 * i + 1] / 1000]);
    if (stale || spans.some(([start, end]) => end < start)) return [];
    this.tickNs = times.reduce((step, time) => gcd(step, Math.abs(time)), this.tickNs);
    return spans;
  }
}

// A plan with its resources.
class Loaded {
  constructor(player, plan, compiled, contents) {
    Object.assign(this, { player, plan, compiled, device: player.device, items: new Map(), originals: new Map(), rings: new Map(), slots: 0 });
    this.resources = new Map(plan.resources.map((resource) => [resource.name, resource]));
    this.args = new Map(plan.args.map((args) => [args.name, { ...args, count: args.rows.length / args.size_bytes }]));
    for (const resource of plan.resources) {
      const data = contents.find(([name]) => name === resource.name)?.[1];
      this.items.set(resource.name, this.create(resource, data));
      if (resource.reset !== "none") this.originals.set(resource.name, data && this.create(resource, data));
    }
    const { minUniformBufferOffsetAlignment, minStorageBufferOffsetAlignment } = this.device.limits;
    for (const args of this.args.values()) {
      if (args.mode === "ring") this.rings.set(args.name, []);
      if (args.mode !== "constant" && args.mode !== "dynamic") continue;
      args.stride = roundUp(args.size_bytes, Math.max(minUniformBufferOffsetAlignment, minStorageBufferOffsetAlignment));
      const table = new Uint8Array(args.count * args.stride);
      for (let row = 0; row < args.count; row++) table.set(args.rows.subarray(row * args.size_bytes, (row + 1) * args.size_bytes), row * args.stride);
      this.items.set(args.name, player.buffer(table.length, table));
    }
    this.partners = new Map(plan.swaps.flatMap(([first, second]) => [[first, second], [second, first]]));
    // Whether swapped resources now have each other's names. `items` keeps those that they began with.
    this.swapped = false;
    const counts = new Uint32Array(plan.commands.flatMap(({ workgroups }) => workgroups ?? [0, 0, 0]));
    this.indirect = plan.schedule.indirect ? player.buffer(counts.byteLength, counts, GPUBufferUsage.INDIRECT) : null;
  }

  firstName(name, swapped) {
    return (swapped && this.partners.get(name)) || name;
  }

  item(name, swapped = this.swapped) {
    return this.items.get(this.firstName(name, swapped));
  }

  create(resource, data) {
    if (resource.kind === "buffer") return this.player.buffer(resource.size_bytes, data, usualUsage() | (resource.indirect ? GPUBufferUsage.INDIRECT : 0));
    if (resource.kind === "sampler") return createSampler(this.device, resource);
    const texture = createTexture(this.device, resource);
    if (data) writeTexture(this.device, texture, resource, data);
    return texture;
  }

  async write(name, data) {
    const [item, resource] = [this.item(name), this.resources.get(name)];
    if (resource.kind === "buffer") this.device.queue.writeBuffer(item, 0, data);
    else writeTexture(this.device, item, resource, data);
    await this.player.submit(() => {});
  }

  async read(name) {
    const [item, resource] = [this.item(name), this.resources.get(name)];
    if (resource.kind === "texture") return readTexture(this.player, item, resource);
    return this.player.download(item.size, (encoder, staging) => encoder.copyBufferToBuffer(item, 0, staging, 0, item.size));
  }

  reset() {
    return this.player.submit((encoder) => {
      for (const [name, original] of this.originals) {
        const item = this.item(name);
        if (!original) encoder.clearBuffer(item);
        else if (item instanceof GPUBuffer) encoder.copyBufferToBuffer(original, 0, item, 0, item.size);
        else encoder.copyTextureToTexture({ texture: original }, { texture: item }, extent(this.resources.get(name)));
      }
    });
  }

  // Bind groups are made outside any timed region. A ring has a slot for each dispatch of a submit.
  bind(slots) {
    if (this.cycles && (slots <= this.slots || !this.rings.size)) return;
    this.slots = Math.max(2, slots);
    for (const [name, buffers] of this.rings) {
      const size = Math.max(16, 2 ** Math.ceil(Math.log2(this.args.get(name).size_bytes)));
      while (buffers.length < this.slots) buffers.push(this.player.buffer(size));
    }
    const entry = ({ binding, resource: name, kind, view, offset_bytes, size_bytes }, slot) => {
      const item = this.rings.get(name)?.[slot] ?? this.items.get(name);
      const size = this.args.has(name) ? roundUp(this.args.get(name).size_bytes, 16) : size_bytes || undefined;
      return { binding, resource: kind === "buffer" ? { buffer: item, offset: offset_bytes, size } : kind === "sampler" ? item : item.createView({ dimension: view }) };
    };
    const made = new Map();
    const group = (layout, members, index) => {
      const key = JSON.stringify([index, members]);
      const args = members.map(({ resource }) => this.args.get(resource)).filter(Boolean);
      const rings = args.filter(({ mode }) => mode === "ring");
      const make = (_, slot) => this.device.createBindGroup({ layout, entries: members.map((member) => entry(member, slot)) });
      const strides = args.filter(({ mode }) => mode === "dynamic").map(({ count, stride }) => (count > 1 ? stride : 0));
      if (!made.has(key)) made.set(key, { index, rings, strides, choices: Array.from({ length: rings.length ? this.slots : 1 }, make) });
      return made.get(key);
    };
    const dispatch = ({ pipeline: index, workgroups, counts }, position, swapped) => {
      const { pipeline, groups, layouts, immediate } = this.compiled[index];
      const named = groups.map((members) => members.map((member) => ({ ...member, resource: this.firstName(member.resource, swapped) })));
      const indirect = counts ? [this.item(counts.resource, swapped), counts.offset_bytes] : this.indirect && [this.indirect, COUNTS_BYTES * position];
      return { pipeline, workgroups, indirect, immediate, groups: named.map((members, g) => group(layouts[g], members, g)) };
    };
    const step = (swapped) => this.plan.commands.map((command, position) => (command.target ? { transfer: this.transfer(command, swapped) } : dispatch(command, position, swapped)));
    // The commands that come round and round: for a run that starts with the names as they began, and for one that does not.
    const steps = this.partners.size ? [step(false), step(true)] : [step(false)];
    this.cycles = [steps.flat(), steps.reverse().flat()];
  }

  // A function that adds a copy or a clear to an encoder.
  transfer({ source, target }, swapped) {
    const to = this.item(target.resource, swapped);
    if (!source) return (encoder) => encoder.clearBuffer(to, target.offset_bytes, target.size_bytes);
    const from = this.item(source.resource, swapped);
    if (from instanceof GPUBuffer) return (encoder) => encoder.copyBufferToBuffer(from, source.offset_bytes, to, target.offset_bytes, target.size_bytes);
    const size = extent(this.resources.get(target.resource));
    return (encoder) => encoder.copyTextureToTexture({ texture: from }, { texture: to }, size);
  }

  dispatch(pass, command, number, previous) {
    const position = number % this.plan.commands.length;
    const repeat = Math.floor(number / this.plan.commands.length) % this.plan.repeats;
    const { pipeline, groups, workgroups, indirect, immediate } = command;
    const start = ({ rows, size_bytes }) => (rows.length > size_bytes ? repeat * size_bytes : 0);
    if (pipeline !== previous?.pipeline) pass.setPipeline(pipeline);
    for (const group of groups) {
      const { index, rings, strides, choices } = group;
      for (const args of rings) this.device.queue.writeBuffer(this.rings.get(args.name)[number % this.slots], 0, args.rows, start(args), args.size_bytes);
      if (group !== previous?.groups[index] || rings.length || (strides.length && !position)) {
        pass.setBindGroup(index, choices[number % choices.length], strides.map((stride) => stride * repeat));
      }
    }
    if (immediate) pass.setImmediates(0, immediate.rows, start(immediate), immediate.size_bytes);
    if (indirect) pass.dispatchWorkgroupsIndirect(indirect[0], indirect[1]);
    else pass.dispatchWorkgroups(workgroups[0], workgroups[1], workgroups[2]);
    return command;
  }

  // `stamps` is "", "submits" or "dispatches". Times are microseconds.
  // `schedule.witnessed` is ignored, as a browser reports a submit that was ended as a lost device.
  async run(count, schedule, stamps, progress = () => {}) {
    const { device, player } = this;
    const perSubmit = Math.min(schedule.per_submit || count, count);
    const trace = stamps === "dispatches";
    const perPass = schedule.pass_each || trace ? 1 : perSubmit;
    const span = trace ? 1 : perSubmit;
    const pairs = Math.ceil(count / span);
    const stamped = Boolean(stamps) && player.canStamp(pairs);
    const describePass = (start, stop, begins = start % span === 0, ends = stop % span === 0 || stop === count) => {
      const query = 2 * Math.floor(start / span);
      if (!stamped || !(begins || ends)) return undefined;
      const [querySet, index] = [player.querySets[Math.floor(query / QUERIES_IN_A_SET)], query % QUERIES_IN_A_SET];
      return { timestampWrites: { querySet, beginningOfPassWriteIndex: begins ? index : undefined, endOfPassWriteIndex: ends ? index + 1 : undefined } };
    };
    // Only a pass can take a timestamp, so an empty one stands beside a copy or a clear that needs one.
    const stamp = (encoder, descriptor) => descriptor && encoder.beginComputePass(descriptor).end();
    this.bind(perSubmit);
    const cycle = this.cycles[Number(this.swapped)];
    // From each position, the dispatches before the next copy or clear.
    const ahead = cycle.map((_, start) => [...cycle.slice(start), ...cycle].findIndex(({ transfer }) => transfer)).map((n) => (n < 0 ? Infinity : n));
    await device.queue.onSubmittedWorkDone();
    const [unfinished, host, started] = [[], [], performance.now()];
    const now = () => (performance.now() - started) * 1000;
    let waited = 0;
    for (let first = 0; first < count; first += perSubmit) {
      const [last, recording, encoder] = [Math.min(first + perSubmit, count), trace && now(), device.createCommandEncoder()];
      for (let start = first, stop; start < last; start = stop) {
        const { transfer } = cycle[start % cycle.length];
        stop = transfer ? start + 1 : Math.min(start + perPass, start + ahead[start % cycle.length], last);
        if (transfer) {
          stamp(encoder, describePass(start, stop, undefined, false));
          transfer(encoder);
          stamp(encoder, describePass(start, stop, false));
          continue;
        }
        const pass = encoder.beginComputePass(describePass(start, stop));
        for (let number = start, previous; number < stop; number++) previous = this.dispatch(pass, cycle[number % cycle.length], number, previous);
        pass.end();
      }
      device.queue.submit([encoder.finish()]);
      if (trace) host.push([recording, now()]);
      if (schedule.inflight && last < count && unfinished.push(device.queue.onSubmittedWorkDone()) >= schedule.inflight) {
        const paused = now();
        await unfinished.shift();
        progress(last / count);
        waited += now() - paused;
      }
    }
    const encode_us = now() - waited;
    await device.queue.onSubmittedWorkDone();
    const wall_us = Math.max(now(), 1);
    if (this.partners.size && Math.floor(count / this.plan.commands.length) % 2) this.swapped = !this.swapped;
    return { wall_us, encode_us, gpu: stamped ? await player.readStamps(pairs, wall_us) : [], host, tick_us: player.tickNs / 1000 };
  }

  release() {
    for (const item of [...this.items.values(), ...this.originals.values(), ...[...this.rings.values()].flat(), this.indirect]) item?.destroy?.();
  }
}
