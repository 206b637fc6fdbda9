// The page that a user opens. It says what it is doing, and disowns any time that was taken while it was not in sight.

const TICK_MS = 100;
const PULSE_MS = 1000;
// A timer that is this late, while the page's own code was not running, means that the page was stopped.
const ASLEEP_MS = 1000;
const DOING = { open: "Opening the GPU", messages: "Compiling", compile: "Compiling", load: "Loading buffers", loadGraph: "Loading the model", run: "Running" };

const show = (id, text) => (document.getElementById(id).textContent = text);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function say(state, detail = "") {
  show("state", state);
  show("detail", detail);
  document.title = `${state} - gpuprof`;
}

// What has happened since the present call began. `Date` goes on through a sleep, and `performance` may not.
const watch = { wasHidden: false, longestMs: 0, tickedAt: Date.now() };
function tick() {
  watch.longestMs = Math.max(watch.longestMs, Date.now() - watch.tickedAt);
  watch.tickedAt = Date.now();
}
setInterval(tick, TICK_MS);
document.addEventListener("visibilitychange", () => {
  watch.wasHidden = true;
  // A phone's screen would otherwise go off in mid-run.
  if (!document.hidden) stayAwake();
});
const stayAwake = () => navigator.wakeLock?.request("screen").catch(() => {});

function spoiled(timing) {
  tick();
  if (watch.wasHidden) return "the paired tab was hidden while this was timed, and a browser slows a hidden tab; keep it in sight";
  if (watch.longestMs > ASLEEP_MS + timing.encode_us / 1000) return "the paired tab slept while this was timed; keep its screen on";
  return "";
}

// Drawing uses the GPU too, so the page changes only when its words do, and never for each sample.
let doing = "";
let calledAt = 0;
let isBusy = false;
let isSpoiled = false;
function nowDoing(words) {
  if (words && words !== doing) say((doing = words), "Keep this tab in sight. The results appear in gpuprof.");
}

async function around([name, , method], perform) {
  nowDoing(DOING[name === "use" ? method : name]);
  Object.assign(watch, { wasHidden: document.hidden, longestMs: 0, tickedAt: Date.now() });
  isBusy = true;
  try {
    const value = await perform();
    if (name === "open") show("adapter", `${value.name}, in ${value.browser}`);
    if (method === "run") isSpoiled = Boolean((value.spoiled = spoiled(value)));
    return value;
  } finally {
    isBusy = false;
    calledAt = Date.now();
  }
}

async function whyNoWebGpu() {
  if (!navigator.gpu) return "has no WebGPU";
  return (await navigator.gpu.requestAdapter().catch(() => null)) ? "" : "has WebGPU but no adapter";
}

async function visit() {
  tab = crypto.randomUUID();
  await post("join", null);
  const pulse = setInterval(() => {
    post("pulse", null).catch(() => {});
    if (!isBusy && Date.now() - calledAt > PULSE_MS) nowDoing("Paired, and waiting for work");
  }, PULSE_MS);
  await serve(around).finally(() => clearInterval(pulse));
}

async function pair() {
  const why = await whyNoWebGpu();
  if (why) {
    say(`This browser ${why}`);
    document.getElementById("help").hidden = false;
    return post("unfit", `${await browserName()} ${why}`);
  }
  stayAwake();
  // gpuprof replaces a worker that has failed, and the new one has the same address.
  for (; ; await pause(500)) {
    if (isSpoiled && document.hidden) continue;
    const error = await visit().catch((thrown) => thrown);
    doing = "";
    if (error.status === 409) {
      say("Another tab is paired", "gpuprof serves one tab. If the other is closed, this one takes its place at the next run.");
      // So that the paired tab is the first to find a new worker.
      await pause(1000);
    } else {
      say("Not connected", "gpuprof has finished, or is starting again. Once it has finished, you can close this tab.");
    }
  }
}

pair();
