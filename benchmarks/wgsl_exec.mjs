// A peer: the plain matmul under wgsl_reflect's WgslExec. Prints its version and each run's seconds, as JSON.
// Usage: node wgsl_exec.mjs FOLDER_WITH_NODE_MODULES plain_loops.wgsl SIZE RUNS
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [folder, path, size, runs] = process.argv.slice(2);
const library = resolve(folder, "node_modules", "wgsl_reflect");
const { version } = JSON.parse(readFileSync(resolve(library, "package.json"), "utf8"));
const { WgslExec, WgslParser } = await import(pathToFileURL(resolve(library, "wgsl_reflect.module.js")));
const n = Number(size);
const code = `const n = ${n}u;\n${readFileSync(path, "utf8")}`;

function verify(a, b, c) {
  for (let row = 0; row < n; row++) {
    for (let column = 0; column < n; column++) {
      let sum = 0;
      for (let k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
      if (!(Math.abs(c[row * n + column] - sum) <= 1e-4 * sum)) throw new Error(`c[${row}, ${column}] is wrong`);
    }
  }
}

function run() {
  const a = Float32Array.from({ length: n * n }, Math.random);
  const b = Float32Array.from({ length: n * n }, Math.random);
  const c = new Float32Array(n * n);
  const exec = new WgslExec(new WgslParser().parse(code));
  const started = performance.now();
  exec.dispatchWorkgroups("elements", [n / 16, n / 16, 1], { 0: { 0: a, 1: b, 2: c } });
  const seconds = (performance.now() - started) / 1000;
  verify(a, b, c);
  return seconds;
}

console.log(JSON.stringify({ version, seconds: Array.from({ length: Number(runs) }, run) }));
