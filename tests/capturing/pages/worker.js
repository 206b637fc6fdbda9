import { simple } from "./gpu.js";
await simple("in a worker", "x[i] * 4.0");
