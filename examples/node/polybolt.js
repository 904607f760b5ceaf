// Bolts for polybolt, in the framed dialect.
"use strict";

const { inspect } = require("node:util");
const { Decimal, Float, decode, encode } = require("./values.js");
const { Pool, Reporter, Wire } = require("./wire.js");

/**
 * @typedef {object} Tuple
 * @property {number} id
 * @property {string} source
 * @property {string} stream
 * @property {number} task
 * @property {any[]} values
 * @property {Record<string, any>} fields The values by name.
 *
 * @typedef {object} Bolt Any hook may be async.
 * @property {(tuple: Tuple, context: Context) => unknown} process
 * @property {(context: Context) => unknown} [start]
 * @property {(context: Context) => unknown} [tick]
 * @property {(context: Context) => unknown} [close]
 * @property {boolean} [manual] The bolt acks and fails its tuples itself.
 *
 * @typedef {{hello: any, reporter: Reporter, pending: Set<number>}} Task
 */

/** Thrown for a bad record that no retry can cure. */
class Reject extends Error {}

/** Thrown to stop the whole run. */
class Fatal extends Error {}

/** @param {unknown} error */
function describe(error) {
  if (error instanceof Reject || error instanceof Fatal) return error.message.toWellFormed();
  return (typeof error === "string" ? error : inspect(error)).toWellFormed();
}

/** What a hook can do. Each tuple gets its own, so concurrent handlers keep their anchors apart. */
class Context {
  #task;
  #anchors;

  /**
   * @param {Task} task
   * @param {Tuple[]} anchors
   */
  constructor(task, anchors) {
    this.#task = task;
    this.#anchors = anchors;
    /** @type {Record<string, any>} */
    this.conf = task.hello.conf;
    /** @type {string} */
    this.componentId = task.hello.context.componentid;
    /** @type {number} */
    this.taskId = task.hello.context.taskid;
  }

  /**
   * @param {unknown[]} values
   * @param {{stream?: string, anchors?: Tuple[], task?: number}} [options]
   */
  emit(values, { stream = "default", anchors = this.#anchors, task } = {}) {
    const fields = this.#task.hello.context["stream->outputfields"][stream];
    if (!Array.isArray(fields)) throw new Error(`the stream ${stream} is not in this bolt's outputs`);
    if (!Array.isArray(values) || values.length !== fields.length) {
      throw new TypeError(`the stream ${stream} takes an array of [${fields.join(", ")}]`);
    }
    const tuple = `[${Array.from(values, (value) => encode(value))}]`;
    this.#task.reporter.emit(tuple, anchors.map(({ id }) => id), stream, task);
  }

  /** @param {Tuple} tuple */
  ack({ id }) {
    if (this.#task.pending.delete(id)) this.#task.reporter.ack(id);
  }

  /**
   * @param {Tuple} tuple
   * @param {unknown} [error]
   */
  fail({ id }, error = "failed by the bolt") {
    const failure = { ids: [[id, 1]], error: describe(error), reject: error instanceof Reject };
    if (this.#task.pending.delete(id)) this.#task.reporter.add("fails", failure);
    else this.log("error", error);
  }

  /**
   * @param {"trace" | "debug" | "info" | "warn" | "error"} level
   * @param {unknown} text
   */
  log(level, text) {
    this.#task.reporter.add("logs", { level, text: describe(text) });
  }

  /**
   * @param {"counter" | "gauge" | "histogram"} kind
   * @param {string} name
   * @param {number} amount
   */
  metric(kind, name, amount) {
    const value = Number(amount);
    if (!Number.isFinite(value)) throw new RangeError(`the metric ${name} takes a finite number`);
    this.#task.reporter.add("metrics", kind === "histogram" ? { name, kind, values: [value] } : { name, kind, value });
  }

  /**
   * Holds off this task's timeouts, ahead of a long call.
   * @param {number} ms
   */
  extend(ms) {
    this.#task.reporter.send({ extend_ms: Math.ceil(ms) });
  }
}

/** @param {Bolt} bolt */
async function serve(bolt) {
  const wire = new Wire();
  const hello = await wire.handshake();
  const { inputs, concurrency } = hello.context.polybolt;
  const reporter = new Reporter(wire);
  const task = { hello, reporter, pending: new Set() };
  const unanchored = new Context(task, []);
  const pool = new Pool(concurrency);

  /**
   * @param {() => unknown} hook
   * @param {(error: unknown) => void} onError
   * @param {number} [id]
   */
  async function call(hook, onError, id = -1) {
    const began = performance.now();
    try {
      await hook();
    } catch (error) {
      if (error instanceof Fatal) {
        reporter.send({ fatal: describe(error) });
        process.exit(1);
      }
      onError(error);
    }
    reporter.busyMs += performance.now() - began;
    reporter.unhandled.delete(id);
    reporter.changed();
  }

  function takeId() {
    const id = reporter.read++;
    reporter.unhandled.add(id);
    reporter.changed();
    return id;
  }

  /** @param {Tuple} tuple */
  function handle(tuple) {
    const context = new Context(task, [tuple]);
    const hook = async () => {
      await bolt.process(tuple, context);
      if (!bolt.manual) context.ack(tuple);
    };
    return call(hook, (error) => context.fail(tuple, error), tuple.id);
  }

  /** @param {unknown} error */
  function crash(error) {
    reporter.send();
    throw error;
  }

  await call(() => bolt.start?.(unanchored), crash);
  reporter.send({ ready: true });
  for (let frame; (frame = await wire.read()); ) {
    if (frame.op === "tick") {
      await pool.idle();
      await call(() => bolt.tick?.(unanchored), (error) => unanchored.log("error", error), takeId());
    } else if (frame.op === "tuples") {
      const { source, stream } = frame;
      /** @type {string[]} */
      const names = inputs[source][stream];
      for (const [index, values] of decode(frame.tuples, frame.decimals).entries()) {
        await pool.room();
        const fields = Object.fromEntries(names.map((name, at) => [name, values[at]]));
        const tuple = { id: takeId(), source, stream, task: frame.task, values, fields };
        task.pending.add(tuple.id);
        pool.add(frame.keys?.[index], () => handle(tuple));
      }
    }
  }
  await pool.idle();
  await call(() => bolt.close?.(unanchored), crash);
  reporter.send();
}

/**
 * Runs a bolt until the host closes its input, and then exits, even if a timer or socket is still open.
 * Call it before anything prints: it takes over standard input and output.
 * @param {Bolt} bolt
 */
function run(bolt) {
  serve(bolt).then(
    () => process.exit(0),
    (error) => {
      console.error(error);
      process.exit(1);
    },
  );
}

module.exports = { run, Context, Decimal, Float, Reject, Fatal };
