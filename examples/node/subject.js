// The subject of protocol/conformance.md: polybolt conformance -- node subject.js
"use strict";

const { execFileSync } = require("node:child_process");
const { setTimeout: sleep } = require("node:timers/promises");
const { run, Decimal, Fatal, Float, Reject } = require("./polybolt.js");

/** @import { Bolt, Context, Tuple } from "./polybolt.js" */

/** @param {unknown} value */
function kind(value) {
  if (value === null) return "nil";
  if (typeof value === "boolean") return "bool";
  if (typeof value === "string") return "text";
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return "integer";
  if (typeof value === "number" || value instanceof Float) return "float";
  if (value instanceof Uint8Array) return "bytes";
  return Array.isArray(value) ? "list" : "map";
}

/** @type {Record<string, (arg: any, context: Context, tuple: Tuple) => unknown>} */
const actions = {
  abilities: (_, context) => context.emit([["concurrency", "metrics", "decimals"]]),
  echo: (arg, context) => context.emit([arg]),
  kind: (arg, context) => context.emit([kind(arg)]),
  half: (arg, context) => context.emit([arg / 2]),
  negate: (arg, context) => context.emit([arg instanceof Decimal ? new Decimal(`-${arg.digits}`.replace("--", "")) : -arg]),
  other: (arg, context) => context.emit([arg], { stream: "other" }),
  direct: (arg, context) => context.emit(["direct"], { stream: "direct", task: arg }),
  loose: (arg, context) => context.emit([arg], { anchors: [] }),
  unencodable: (_, context) => context.emit([new Date()]),
  log: (arg, context) => context.log("warn", arg),
  extend: (arg, context) => context.extend(arg),
  many(arg, context) {
    for (let n = 0; n < arg; n++) context.emit([n]);
  },
  whoami(_, context, { source, stream, task }) {
    context.emit([[context.componentId, context.taskId, source, stream, task, context.conf["conformance.setting"]]]);
  },
  fail(arg) {
    throw new Error(arg);
  },
  reject(arg) {
    throw new Reject(arg);
  },
  fatal(arg) {
    throw new Fatal(arg);
  },
  print(arg) {
    console.log(arg);
    execFileSync("echo", [arg], { stdio: "inherit" });
  },
  metrics(arg, context) {
    context.metric("counter", "seen", arg);
    context.metric("gauge", "level", arg);
    context.metric("histogram", "size", arg);
  },
  async span(arg, context) {
    context.emit(["enter"]);
    await sleep(arg);
    context.emit(["leave"]);
  },
};

/** @type {Bolt} */
const bolt = {
  start: (context) => context.conf["conformance.greet"] && context.emit(["started"]),
  process: (tuple, context) => actions[tuple.fields.do](tuple.fields.arg, context, tuple),
  tick: (context) => context.emit(["tick"]),
  close: (context) => context.conf["conformance.farewell"] && context.emit(["closed"]),
};

/** @type {Tuple[]} */
const kept = [];

/** @type {Bolt} */
const manual = {
  manual: true,
  process(tuple, context) {
    kept.push(tuple);
    if (tuple.fields.do === "release") {
      context.emit([kept.length - 1], { anchors: kept });
      for (const each of kept.splice(0)) context.ack(each);
    } else if (tuple.fields.do === "pass") {
      for (const each of kept.splice(0)) {
        context.emit([each.fields.arg], { anchors: [each] });
        context.ack(each);
      }
    } else if (tuple.fields.do === "drop") {
      for (const each of kept.splice(0)) context.fail(each);
    }
  },
};

run(process.env.POLYBOLT_SUBJECT === "manual" ? manual : bolt);
