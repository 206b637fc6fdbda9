// The exported page: checks each case against embedded values, times them in shuffled rounds, and draws the samples.
// export.py defines the constants that it shares with Python.

const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999933", "#888888"];
const WARM_UP_MS = 2000;
const ROUNDS = 10;

const element = (id) => document.getElementById(id);
const say = (text) => (element("status").textContent = text);
const median = (values) => {
  const sorted = Float64Array.from(values).sort();
  return (sorted[sorted.length >> 1] + sorted[(sorted.length - 1) >> 1]) / 2;
};
const formatTime = (us) => {
  const [scale, unit] = us >= 1e6 ? [1e6, "s"] : us >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  return `${Number((us / scale).toPrecision(3))} ${unit}`;
};

async function readData() {
  const { blobs, ...rest } = JSON.parse(element("data").textContent);
  for (const [key, text] of Object.entries(blobs)) {
    const [characters, packed] = [atob(text), new Uint8Array((text.length * 3) >> 2)];
    for (let i = 0; i < characters.length; i++) packed[i] = characters.charCodeAt(i);
    const stream = new Blob([packed.subarray(0, characters.length)]).stream().pipeThrough(new DecompressionStream("deflate"));
    blobs[key] = new Uint8Array(await new Response(stream).arrayBuffer());
  }
  return JSON.parse(JSON.stringify(rest), (_, item) => (typeof item?.$blob === "string" ? blobs[item.$blob] : item));
}

function reader(bytes, dtype) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const [kind, bits] = [dtype[1], 8 * dtype[2]];
  if (kind !== "f" || bits > 16) {
    const get = view[`get${kind !== "f" && bits === 64 ? "Big" : ""}${{ f: "Float", i: "Int", u: "Uint" }[kind]}${bits}`].bind(view);
    return (offset) => Number(get(offset, true));
  }
  return (offset) => {
    const half = view.getUint16(offset, true);
    const [sign, exponent, fraction] = [half >> 15 ? -1 : 1, (half >> 10) & 31, (half & 1023) / 1024];
    return sign * (exponent === 31 ? (fraction ? NaN : Infinity) : exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
  };
}

function unravel(flat, shape) {
  const index = [];
  for (let axis = shape.length - 1; axis >= 0; axis--) [index[axis], flat] = [flat % shape[axis], Math.floor(flat / shape[axis])];
  return index;
}

// As in gpuprof/worker/checking/elements.py. A wanted value that the type cannot hold arrives as an infinity.
function compare(bytes, poison, field) {
  const { max_nmse, min_cosine, only_by_norm } = field;
  const found = compareElements(bytes, poison, only_by_norm ? { ...field, rtol: 0, atol: Number.MAX_VALUE } : field);
  if (only_by_norm) found.atol = found.max_abs_error ?? 0;
  const share = Math.min(...[
    max_nmse !== null && !(found.nmse <= max_nmse) ? max_nmse : Infinity,
    min_cosine !== null && !(found.cosine >= min_cosine) ? 1 - min_cosine ** 2 : Infinity,
  ]);
  const strict = { ...field, rtol: 0, atol: Math.sqrt(share * found.meanSquare), atols: null };
  return { ...(found.wrong || share === Infinity ? found : compareElements(bytes, poison, strict)), max_nmse, min_cosine };
}

function compareElements(bytes, poison, { name, leaf, shape, want, rtol, atol, atols }) {
  const [wanted, read, size] = [new Float64Array(want.buffer), reader(bytes, leaf.dtype), Number(leaf.dtype[2])];
  const earned = atols && new Float64Array(atols.buffer);
  const found = { name, compared: wanted.length, wrong: 0, nan: 0, unwritten: 0, first_index: null, max_abs_error: null, rtol, atol };
  found.finite = wanted.some(Number.isFinite);
  found.blank = wanted.every(Number.isNaN);
  const sums = { count: 0, wanted: 0, got: 0, error: 0, product: 0 };
  for (let i = 0; i < wanted.length; i++) {
    let offset = leaf.offset;
    for (let axis = leaf.shape.length - 1, rest = i; axis >= 0; rest = Math.floor(rest / leaf.shape[axis--])) offset += (rest % leaf.shape[axis]) * leaf.strides[axis];
    const got = read(offset);
    const target = wanted[i];
    const error = Math.abs(got - target);
    if (Number.isFinite(error)) {
      found.max_abs_error = Math.max(found.max_abs_error ?? 0, error);
      sums.count++;
      sums.wanted += target * target;
      sums.got += got * got;
      sums.error += error * error;
      sums.product += got * target;
    }
    if (Number.isFinite(error) ? error <= Math.max(atol, earned?.[i] ?? 0) + rtol * Math.abs(target) : got === target) continue;
    const unwritten = Boolean(poison) && poison.subarray(offset, offset + size).every((byte, k) => byte === bytes[offset + k]);
    if (Number.isNaN(got) && Number.isNaN(target) && !unwritten) continue;
    found.first_index ??= unravel(i, shape);
    found.wrong++;
    if (unwritten) found.unwritten++;
    else if (Number.isNaN(got)) found.nan++;
  }
  found.meanSquare = sums.wanted / (sums.count || 1);
  if (leaf.dtype[1] === "f" && sums.count) {
    found.nmse = sums.error && sums.error / sums.wanted;
    found.cosine = sums.error ? Math.min(1, sums.product / Math.sqrt(sums.got * sums.wanted) || 0) : 1;
  }
  return found;
}

// Python has worked out every schedule. A time or a count between two entries takes the larger one.
function lookUp(ladder, dispatchUs, count) {
  const { rows } = ladder.find((rung) => dispatchUs <= rung.dispatch_us) ?? ladder.at(-1);
  return rows.find((row) => count <= row.count) ?? rows.at(-1);
}

class Case {
  constructor({ label, plans }, result, index) {
    Object.assign(this, { label, plans, blank: result, colour: COLOURS[index % COLOURS.length], row: element("results").insertRow() });
    this.row.style.setProperty("--colour", this.colour);
    this.show([plans.length ? "" : result.check.status, "", "", "", "", result.check.message]);
  }

  get runnable() {
    return ["pass", "unchecked"].includes(this.result.check.status);
  }

  show(cells) {
    this.row.replaceChildren();
    const headings = document.querySelectorAll("th");
    for (const [index, text] of [this.label, ...cells].entries()) {
      const cell = Object.assign(this.row.insertCell(), { textContent: text });
      cell.dataset.heading = headings[index].textContent.trim();
    }
    this.row.cells[1].className = cells[0];
  }

  // A lost timestamp costs its sample, and not the case its GPU time.
  get usable() {
    const stamped = this.samples.filter((sample) => sample.gpu_us);
    return stamped.length >= STAMPED_SHARE * this.samples.length ? stamped : this.samples;
  }

  times(clock) {
    const values = this.runnable ? this.usable.map((sample) => sample[clock]) : [];
    return values.every(Boolean) ? values : [];
  }

  update() {
    const { check, notes } = this.result;
    const outputs = check.outputs?.some(({ nan, unwritten }) => nan || unwritten) ? [] : (check.outputs ?? []);
    const errors = outputs.map((output) => output.max_abs_error).filter((error) => error !== null);
    const [gpu, wall] = ["gpu_us", "wall_us"].map((clock) => (this.times(clock).length ? formatTime(median(this.times(clock))) : ""));
    this.show([check.status, errors.length ? Math.max(...errors).toExponential(1) : "", gpu, wall, wall && this.batch, [check.message, ...notes].filter(Boolean).join("; ")]);
  }

  // A fault becomes this case's result, and the others go on.
  async attempt(work) {
    if (!this.runnable) return;
    try {
      await this.player.guarded(work);
    } catch (error) {
      const line = this.chosen?.plan.modules[error.where?.module]?.split("\n")[error.where.line - 1];
      this.result.check = { status: "error", message: error.message + (line ? `, in: ${line.trim()}` : ""), device_failed: !error.where };
    }
    this.update();
  }

  async prepare(player) {
    const { adapter } = player;
    const lacks = ({ features, needs }) => [
      ...features.filter((name) => ![...adapter.features, ...adapter.format_features].includes(name)).map((name) => `it needs the feature ${name}, which this browser lacks`),
      ...needs.filter(({ key, amount }) => amount > adapter.limits[key]).map(({ key, what }) => `${what}, over this browser's limit of ${adapter.limits[key]}`),
    ];
    Object.assign(this, { player, chosen: this.plans.find((plan) => !lacks(plan).length), dispatchUs: 0, loaded: null, samples: [], settling: true });
    this.result = { ...structuredClone(this.blank), ...structuredClone(this.chosen?.details), adapter, samples: [] };
    if (!this.chosen && this.plans.length) this.result.check = { status: "unsupported", message: lacks(this.plans.at(-1))[0] };
    this.update();
    await this.attempt(async () => {
      this.loaded = new Loaded(player, this.chosen.plan, await player.compile(this.chosen.plan), this.chosen.contents);
      await this.pilot();
      await this.check("");
    });
  }

  get commandCount() {
    return this.chosen.plan.repeats * this.chosen.plan.commands.length;
  }

  // Times a few steps, so that even the first whole iteration is cut into submits that are short enough.
  async pilot() {
    const step = this.chosen.plan.commands.length;
    // The first dispatch may include the driver's compile.
    if (step < this.commandCount) await this.play(step, "");
    for (let count = step; count < this.commandCount; count *= 8) {
      if ((await this.play(count, "")).wall_us > PILOT_US) return;
    }
  }

  async play(count, stamps) {
    const { schedule, notes } = lookUp(this.chosen.ladder, this.dispatchUs, count);
    this.result.notes = [...this.chosen.details.notes, ...notes];
    await this.loaded.reset();
    const timing = await this.loaded.run(count, schedule, stamps);
    if (this.settling) this.dispatchUs = timing.wall_us / count;
    return timing;
  }

  async run(batch, stamps) {
    if (this.result.unbatched) await this.poison();
    return this.play(batch * this.commandCount, stamps);
  }

  async poison() {
    for (const { name, poison } of this.chosen.outputs) if (poison) await this.loaded.write(name, poison);
  }

  async check(when) {
    await this.poison();
    await this.run(1, "");
    const outputs = [];
    for (const { holder, poison, fields } of this.chosen.outputs) {
      const bytes = await this.loaded.read(holder);
      outputs.push(...fields.map((field) => compare(bytes, poison, field)));
    }
    const faults = outputs.filter(({ wrong }) => wrong).map((o) => `${when}${o.name}: ${o.wrong} of ${o.compared} elements wrong (${o.nan} NaN, ${o.unwritten} never written), first at index [${o.first_index}]`);
    const proven = outputs.some(({ finite }) => finite) && !outputs.some(({ blank }) => blank);
    const message = faults.join("; ") || (outputs.length && !proven ? "the reference has no finite value" : "");
    this.result.check = { status: faults.length ? "fail" : proven ? "pass" : "unchecked", message, outputs };
  }

  async pace(fixed) {
    this.batch = this.result.unbatched ? 1 : (fixed ?? 1);
    for (;;) {
      this.sampleUs = (await this.run(this.batch, "submits")).wall_us;
      if (fixed || this.result.unbatched || this.sampleUs >= SHORTEST_SAMPLE_US || this.batch >= MAX_BATCH) return;
      this.batch *= 2;
    }
  }

  async sample(round) {
    this.settling = false;
    const { gpu, tick_us, ...stamped } = await this.run(this.batch, "submits");
    // Stamping many short submits slows them, so their wall time comes from a run without.
    const { wall_us, encode_us } = gpu.length > 1 ? await this.run(this.batch, "") : stamped;
    const busy = gpu.reduce((sum, [start, end], i) => sum + Math.max(0, end - Math.max(start, gpu[i - 1]?.[1] ?? 0)), 0);
    this.result.tick_us = tick_us;
    this.samples.push({ round, batch: this.batch, wall_us: wall_us / this.batch, gpu_us: busy / this.batch || null, encode_us: encode_us / this.batch || null });
  }

  async conclude() {
    const notes = [...this.result.notes];
    const lost = this.samples.length - this.usable.length;
    if (this.result.unbatched) notes.push(`timed in batches of one, each from a restored state, as ${this.result.unbatched}`);
    if (!this.times("gpu_us").length) notes.push(NO_TIMESTAMPS);
    if (lost) notes.push(`${lost} of ${this.samples.length} samples are left out, as their GPU timestamps were unusable`);
    await this.check("after timing, ");
    Object.assign(this.result, { notes, samples: this.usable });
  }
}

function draw(cases) {
  const timed = cases.filter((each) => each.result && each.times("wall_us").length);
  const clock = timed.every((each) => each.times("gpu_us").length) ? "gpu_us" : "wall_us";
  const canvas = element("plot");
  if ((canvas.hidden = !timed.length)) return;
  const [width, height, left, bottom] = [canvas.clientWidth, canvas.clientHeight, 72, 44];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const logs = timed.flatMap((each) => each.times(clock).map(Math.log));
  const [low, high] = [logs.reduce((a, b) => Math.min(a, b)) - 0.1, logs.reduce((a, b) => Math.max(a, b)) + 0.1];
  const longest = Math.max(2, ...timed.map((each) => each.usable.length));
  const [x, y] = [(i) => left + (i / (longest - 1)) * (width - left - 16), (log) => 28 + ((high - log) / (high - low)) * (height - bottom - 28)];
  Object.assign(context, { font: "13px system-ui, sans-serif", fillStyle: getComputedStyle(canvas).color, strokeStyle: "#8884", textBaseline: "middle" });
  context.fillText(`${clock === "gpu_us" ? "GPU" : "Wall"} time for an iteration (log scale)`, 0, 10);
  for (let tick = 0; tick <= 4; tick++) {
    const [log, sample] = [low + ((high - low) * tick) / 4, Math.round(((longest - 1) * tick) / 4)];
    context.strokeRect(left, y(log), width - left - 16, 0.01);
    Object.assign(context, { textAlign: "right" }).fillText(formatTime(Math.exp(log)), left - 8, y(log));
    Object.assign(context, { textAlign: "center" }).fillText(sample + 1, x(sample), height - bottom + 14);
  }
  context.fillText("Sample (each is the mean of a batch)", (left + width) / 2, height - 10);
  for (const each of timed) {
    Object.assign(context, { strokeStyle: each.colour, lineWidth: 2 }).beginPath();
    each.times(clock).forEach((us, i) => context.lineTo(x(i), y(Math.log(us))));
    context.stroke();
  }
}

async function runAll(player, cases, settings) {
  const created = new Date().toISOString().replace(/\.\d+Z/, "+00:00");
  for (const each of cases) {
    say(`Checking ${each.label}`);
    await each.prepare(player);
  }
  say("Warming up");
  for (const until = performance.now() + WARM_UP_MS; performance.now() < until && cases.some((each) => each.runnable); ) {
    for (const each of cases) await each.attempt(() => each.pace(settings.batch));
  }
  for (let round = 0; round < ROUNDS; round++) {
    say(`Timing, round ${round + 1} of ${ROUNDS}`);
    for (const [, each] of cases.map((item) => [Math.random(), item]).sort(([a], [b]) => a - b)) {
      const count = Math.min(1000, Math.ceil((settings.time_s * 1e6) / ROUNDS / each.sampleUs));
      for (let i = 0; i < count; i++) await each.attempt(() => each.sample(round));
    }
    draw(cases);
  }
  for (const each of cases) {
    await each.attempt(() => each.conclude());
    each.loaded?.release();
  }
  draw(cases);
  return created;
}

async function main() {
  const { report, cases: described } = await readData();
  const name = Object.keys(report.kernels).join(", ");
  document.title = `${(element("title").textContent = name)} - gpuprof`;
  const cases = described.map((each, index) => new Case(each, report.results[index], index));
  for (const [path, key] of Object.entries(Object.assign({}, ...report.results.map(({ sources }) => sources)))) {
    const [details, summary, text] = ["details", "summary", "pre"].map((tag) => document.createElement(tag));
    [summary.textContent, text.textContent] = [path, report.sources[key]];
    details.append(summary, text);
    element("sources").append(details);
  }
  const player = await Player.open();
  const { browser, name: adapter, kind } = player.adapter;
  element("adapter").textContent = `${browser}, ${adapter}${kind === "software" ? ". This adapter runs on the CPU, so its times say little about a GPU." : ""}`;
  element("run").disabled = false;
  element("run").onclick = async () => {
    element("run").disabled = element("download").disabled = true;
    report.created = await runAll(player, cases, report.settings);
    say(`Done: ${cases.filter((each) => each.runnable).length} of ${cases.length} cases were timed.`);
    element("run").disabled = element("download").disabled = false;
  };
  element("download").onclick = () => {
    const text = JSON.stringify({ ...report, versions: { ...report.versions, system: navigator.userAgent }, results: cases.map(({ result }) => result) });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(new Blob([text], { type: "application/json" })), download: `${name}.json` }).click();
  };
}

main().catch((error) => {
  element("adapter").textContent = "";
  say(`This page cannot run here: ${error.message}. WebGPU is in current Chrome, Edge, Safari and Firefox.`);
});
