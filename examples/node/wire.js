// The pipes, the handshake, reports and flow control: protocol/README.md and protocol/framed.md.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const { parse } = require("./values.js");

const END = "\nend\n";
const REPORT_BYTES = 256 * 1024;

/**
 * Returns a private copy of a descriptor, and points the original at `file`.
 * Node has no dup2, but open always takes the lowest free descriptor.
 * @param {number} fd
 * @param {string} file
 * @param {"r" | "a"} flags
 */
function takeOver(fd, file, flags) {
  const copy = fs.openSync(`/dev/fd/${fd}`, flags);
  fs.closeSync(fd);
  fs.openSync(file, flags);
  return copy;
}

class Wire {
  // Not fs.createReadStream: its blocked read would keep a crashed process from exiting.
  #input = new net.Socket({ fd: takeOver(0, "/dev/null", "r"), writable: false })[Symbol.asyncIterator]();
  #output = takeOver(1, "/dev/stderr", "a");
  #unread = Buffer.alloc(0);

  /** Takes the host's offer, and returns its handshake. */
  async handshake() {
    while (!this.#unread.includes(END)) {
      if (!(await this.#fill(this.#unread.length + 1))) throw new Error("the input ended before the handshake");
      if (this.#unread.toString("latin1", 0, 1) !== "{") throw new Error("this adapter speaks only JSON");
    }
    const line = this.#take(this.#unread.indexOf(END) + END.length).toString();
    const hello = JSON.parse(line.slice(0, -END.length));
    const offer = hello.context.polybolt;
    if (!offer?.versions.includes(1) || !offer.codecs.includes("json") || offer.role !== "bolt") {
      throw new Error("this adapter runs only bolts, in version 1 of the framed dialect, in JSON");
    }
    fs.writeFileSync(path.join(hello.pidDir, String(process.pid)), "");
    const polybolt = { version: 1, codec: "json", decimals: offer.decimals };
    fs.writeFileSync(this.#output, JSON.stringify({ pid: process.pid, polybolt }) + END);
    return hello;
  }

  /** Returns the next frame, or null at the end of the input. */
  async read() {
    if (!(await this.#fill(1))) return null;
    if (!(await this.#fill(4)) || !(await this.#fill(4 + this.#unread.readUInt32BE()))) {
      throw new Error("the input ended in the middle of a frame");
    }
    return parse(this.#take(this.#take(4).readUInt32BE()).toString());
  }

  /**
   * Blocks while the pipe is full, which is how back-pressure reaches `emit`.
   * @param {string} json
   */
  write(json) {
    const frame = Buffer.from(`....${json}`);
    frame.writeUInt32BE(frame.length - 4);
    fs.writeFileSync(this.#output, frame);
  }

  /** @param {number} size */
  async #fill(size) {
    const chunks = [this.#unread];
    let length = this.#unread.length;
    while (length < size) {
      const { value, done } = await this.#input.next();
      if (done) return false;
      chunks.push(value);
      length += value.length;
    }
    if (chunks.length > 1) this.#unread = Buffer.concat(chunks);
    return true;
  }

  /** @param {number} size */
  #take(size) {
    const bytes = this.#unread.subarray(0, size);
    this.#unread = this.#unread.subarray(size);
    return bytes;
  }
}

/** Collects what the bolt has to tell the host, so that many tuples share one frame. */
class Reporter {
  read = 0;
  busyMs = 0;
  /** @type {Set<number>} The ids whose handlers have not returned, lowest first. */
  unhandled = new Set();
  /** @type {{stream: string, task?: number, tuples: string[], anchors: number[][]}[]} */
  #runs = [];
  /** @type {Record<string, any[]>} */
  #lists = {};
  #bytes = 0;
  #sentAt = performance.now();
  #scheduled = false;
  #wire;

  /** @param {Wire} wire */
  constructor(wire) {
    this.#wire = wire;
  }

  /**
   * @param {string} tuple JSON
   * @param {number[]} anchors
   * @param {string} stream
   * @param {number} [task]
   */
  emit(tuple, anchors, stream, task) {
    let run = this.#runs.at(-1);
    if (run?.stream !== stream || run.task !== task) this.#runs.push((run = { stream, task, tuples: [], anchors: [] }));
    run.tuples.push(tuple);
    run.anchors.push(anchors);
    this.changed(tuple.length + 8 * anchors.length);
  }

  /** @param {number} id */
  ack(id) {
    const acks = (this.#lists.acks ??= []);
    const range = acks.at(-1);
    if (range && range[0] + range[1] === id) range[1] += 1;
    else acks.push([id, 1]);
    this.changed();
  }

  /**
   * @param {"fails" | "logs" | "metrics"} key
   * @param {object} entry
   */
  add(key, entry) {
    (this.#lists[key] ??= []).push(entry);
    this.changed(JSON.stringify(entry).length);
  }

  /** Reports now if much is waiting, and otherwise before the event loop next waits. */
  changed(bytes = 0) {
    this.#bytes += bytes;
    if (this.#bytes >= REPORT_BYTES || performance.now() - this.#sentAt >= 50) this.send();
    else if (!this.#scheduled) {
      this.#scheduled = true;
      setImmediate(() => this.#scheduled && this.send());
    }
  }

  send(extra = {}) {
    const [handled = this.read] = this.unhandled;
    const rest = { ...this.#lists, read: this.read, handled, busy_us: Math.round(this.busyMs * 1000), ...extra };
    const runs = this.#runs.map(({ tuples, ...run }) => `{"tuples":[${tuples}],${JSON.stringify(run).slice(1)}`);
    this.#wire.write(`{"emits":[${runs}],${JSON.stringify(rest).slice(1)}`);
    this.#runs = [];
    this.#lists = {};
    this.#bytes = this.busyMs = 0;
    this.#sentAt = performance.now();
    this.#scheduled = false;
  }
}

/** Runs up to `limit` jobs at once, and jobs with the same key in order. */
class Pool {
  #running = 0;
  #waiting = 0;
  /** @type {Map<number | undefined, (() => Promise<void>)[]>} */
  #queues = new Map();
  #wake = () => {};
  #limit;

  /** @param {number} limit */
  constructor(limit) {
    this.#limit = limit;
  }

  room() {
    return this.#until(() => this.#running < this.#limit && this.#waiting < 4 * this.#limit);
  }

  idle() {
    return this.#until(() => this.#running === 0);
  }

  /**
   * @param {number | undefined} key
   * @param {() => Promise<void>} job
   */
  async add(key, job) {
    this.#waiting += 1;
    if (this.#queues.get(key)?.push(job)) return;
    const queue = [job];
    if (key !== undefined) this.#queues.set(key, queue);
    this.#running += 1;
    for (let next; (next = queue.shift()); this.#wake()) {
      this.#waiting -= 1;
      await next();
    }
    this.#queues.delete(key);
    this.#running -= 1;
    this.#wake();
  }

  /** @param {() => boolean} ready */
  async #until(ready) {
    while (!ready()) await new Promise((resolve) => (this.#wake = () => resolve(null)));
  }
}

module.exports = { Wire, Reporter, Pool };
