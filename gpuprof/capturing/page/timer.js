// A pair of timestamps for each dispatch. No query is used twice, so one that was never written reads as zero.

const QUERIES_IN_A_SET = 4096;

// Copies the start of a buffer to the host.
async function readBack(device, buffer, size) {
  const staging = Device.createBuffer(device, { size, usage: MAP_READ | COPY_DST });
  const encoder = Device.createCommandEncoder(device);
  Encoder.copyBufferToBuffer(encoder, buffer, 0, staging, 0, size);
  Queue.submit(device.queue, [Encoder.finish(encoder)]);
  try {
    await Buffer.mapAsync(staging, GPUMapMode.READ);
    return Buffer.getMappedRange(staging).slice(0);
  } finally {
    Buffer.destroy(staging);
  }
}

class Timer {
  constructor(device) {
    this.device = device;
    this.page = { used: QUERIES_IN_A_SET };
    // Submitted, and not yet read.
    this.due = [];
  }

  take(number) {
    if (this.page.used === QUERIES_IN_A_SET) {
      const set = Device.createQuerySet(this.device, { type: "timestamp", count: QUERIES_IN_A_SET });
      this.page = { set, used: 0, read: 0 };
    }
    const { page } = this;
    const index = page.used;
    page.used += 2;
    const writes = { querySet: page.set, beginningOfPassWriteIndex: index, endOfPassWriteIndex: index + 1 };
    return { number, page, index, writes };
  }

  // Its commands are all submitted before it first waits.
  read() {
    const pages = Map.groupBy(this.due.splice(0), (stamp) => stamp.page);
    return Promise.all([...pages].map(([page, stamps]) => this.readPage(page, stamps)));
  }

  async readPage(page, stamps) {
    const { device } = this;
    const first = Math.min(...stamps.map((stamp) => stamp.index));
    const count = Math.max(...stamps.map((stamp) => stamp.index)) + 2 - first;
    const resolved = Device.createBuffer(device, { size: 8 * count, usage: QUERY_RESOLVE | COPY_SRC });
    const encoder = Device.createCommandEncoder(device);
    Encoder.resolveQuerySet(encoder, page.set, first, count, resolved, 0);
    Queue.submit(device.queue, [Encoder.finish(encoder)]);
    const ticks = new BigUint64Array(await readBack(device, resolved, 8 * count));
    Buffer.destroy(resolved);
    page.read += 2 * stamps.length;
    if (page.read === QUERIES_IN_A_SET) QuerySet.destroy(page.set);
    const spans = [];
    for (const { number, index } of stamps) {
      const pair = [...ticks.subarray(index - first, index - first + 2)];
      if (pair.some((tick) => tick === 0n || tick === 2n ** 64n - 1n)) continue;
      this.zero ??= pair[0];
      spans.push([number, ...pair.map((tick) => Number(tick - this.zero) / 1000)]);
    }
    record({ type: "times", spans });
  }
}
