// Copies all that a dispatch can see, before and after a trial run of it, and then puts back what the trial wrote.

const CHUNK_BYTES = 3 * 2 ** 20;

// By shape: how many snapshots were tried, and the one that is under way or was good.
const claims = new Map();
let snapshots = 0;
let spares = 0;
let spareRoom = config.spareBytes;
let heldBytes = 0;

const paddedSize = ({ texels, size }) =>
  texels ? texels.row_bytes * texels.height * texels.layers : Math.ceil(size / 4) * 4;
const isCopied = (part) => !part.obstacle && !part.sampler;

// Returns a Snapshot, or nothing if this dispatch is to run plainly.
function claimSnapshot(device, dispatch, parts, immediates) {
  const { number, shape } = dispatch;
  const claim = claims.get(shape) ?? claims.set(shape, { tries: 0, seen: 0 }).get(shape);
  const inRange = config.ranges.some(([first, last]) => first <= number && number <= last);
  const isWanted = inRange || !(claim.snapshot || claim.tries >= config.tries);
  if (!config.spares.includes(++claim.seen) && !isWanted) return;
  const sizes = parts.filter(isCopied).map(paddedSize);
  const size = sizes.reduce((sum, each) => sum + each, 0);
  let obstacle = parts.find((part) => part.obstacle && part.writable)?.obstacle;
  if (size > config.maxBytes || sizes.some((each) => each > device.limits.maxBufferSize)) obstacle ??= "too-large";
  if (!isWanted) {
    if (obstacle || size > Math.min(config.largestSpareBytes, spareRoom) || spares >= config.maxSnapshots) return;
    spares++;
    spareRoom -= size;
    heldBytes += size;
    return new Snapshot(device, number, claim, parts, immediates, size);
  }
  if (!inRange && snapshots >= config.maxSnapshots) obstacle ??= "too-many";
  if (!obstacle && heldBytes && heldBytes + size > config.spoolBytes) {
    // A later dispatch may find room.
    if (inRange || !claim.waited) record({ type: "unsaved", number, obstacle: "too-large" });
    claim.waited = true;
    return;
  }
  if (obstacle) {
    claim.tries = config.tries;
    record({ type: "unsaved", number, obstacle });
    return;
  }
  claim.tries++;
  snapshots++;
  heldBytes += size;
  return (claim.snapshot = new Snapshot(device, number, claim, parts, immediates, size));
}

// The snapshot may lie in a command buffer that the page has dropped.
function doubtClaim(shape) {
  const claim = claims.get(shape);
  if (claim?.snapshot && !claim.snapshot.isSubmitted) claim.snapshot = null;
}

class Snapshot {
  constructor(device, number, claim, parts, immediates, size) {
    Object.assign(this, { device, number, claim, parts, immediates, size });
  }

  store(size) {
    return Device.createBuffer(this.device, { size, usage: COPY_SRC | COPY_DST });
  }

  // `run` records the dispatch.
  take(encoder, run) {
    const copied = this.parts.filter(isCopied);
    const writable = copied.filter((part) => part.writable);
    for (const part of copied) part.before = this.save(encoder, part);
    run();
    for (const part of writable) part.after = this.save(encoder, part);
    for (const part of writable) this.restore(encoder, part);
    // WebGPU drops an invalid command buffer whole. This word is cleared only if ours ran.
    this.witness = this.store(4);
    Queue.writeBuffer(this.device.queue, this.witness, 0, new Uint32Array([1]));
    Encoder.clearBuffer(encoder, this.witness);
  }

  save(encoder, part) {
    const store = this.store(paddedSize(part));
    if (part.texels) Encoder.copyTextureToBuffer(encoder, ...textureSides(part, store));
    else Encoder.copyBufferToBuffer(encoder, part.buffer, part.offset, store, 0, copiedSize(part));
    return store;
  }

  restore(encoder, part) {
    if (part.texels) {
      const [texture, buffer, extent] = textureSides(part, part.before);
      Encoder.copyBufferToTexture(encoder, buffer, texture, extent);
    } else Encoder.copyBufferToBuffer(encoder, part.before, 0, part.buffer, part.offset, copiedSize(part));
  }

  async deliver() {
    let obstacle;
    try {
      const [hasNotRun] = new Uint32Array(await readBack(this.device, this.witness, 4));
      if (hasNotRun) obstacle = "not-run";
      else await this.send();
    } catch {
      obstacle = "not-read";
    }
    if (obstacle) record({ type: "unsaved", number: this.number, obstacle });
    // A warm-up often changes nothing, and the next dispatch may show more.
    if (!this.hasChanged && this.claim.snapshot === this) this.claim.snapshot = null;
    for (const store of [this.witness, ...this.parts.flatMap((part) => [part.before, part.after])]) {
      if (store) Buffer.destroy(store);
    }
    this.parts = [];
    heldBytes -= this.size;
  }

  async send() {
    const read = (store) => store && readBack(this.device, store, store.size);
    const pairs = await Promise.all(this.parts.map((part) => Promise.all([read(part.before), read(part.after)])));
    const started = now();
    const pieces = [];
    let copied_bytes = 0;
    const parts = this.parts.map((part, index) => {
      const { group, binding, texels, sampler, obstacle } = part;
      const [old, left] = pairs[index];
      if (!old) return { group, binding, sampler, obstacle };
      const before = pieces.push(old) - 1;
      const after = left && !areEqual(old, left) ? pieces.push(left) - 1 : before;
      this.hasChanged ||= after !== before;
      copied_bytes += old.byteLength * (left ? 3 : 1);
      const resource = notes.get(part.buffer ?? part.texture).id;
      const offset = texels ? part.level * 2 ** 16 + part.layer : part.offset;
      return { group, binding, resource, offset, size: part.size, before, after, texels };
    });
    for (const piece of pieces) {
      emit("p");
      for (let start = 0; start < piece.byteLength; start += CHUNK_BYTES) {
        emit("d" + new Uint8Array(piece, start, Math.min(CHUNK_BYTES, piece.byteLength - start)).toBase64());
      }
    }
    emit("s" + stringify({ type: "snapshot", number: this.number, parts, immediates: this.immediates, copied_bytes }));
    hooksUs += now() - started;
    record({ type: "spent", hooks_us: hooksUs });
  }
}

// A uniform of f16s may end in half a word, which no copy can take.
const copiedSize = (part) => Math.min(paddedSize(part), Math.floor((part.buffer.size - part.offset) / 4) * 4);

function textureSides({ texture, level, layer, texels }, buffer) {
  return [
    { texture, mipLevel: level, origin: [0, 0, layer] },
    { buffer, bytesPerRow: texels.row_bytes, rowsPerImage: texels.height },
    [texels.width, texels.height, texels.layers],
  ];
}

function areEqual(first, second) {
  const [a, b] = [new Int32Array(first), new Int32Array(second)];
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}
