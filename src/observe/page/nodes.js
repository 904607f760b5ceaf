// A component as the graph shows it.

import { svg } from "./dom.js";
import { fitted, widthOf } from "./lettering.js";
import * as words from "./words.js";

export const NODE = { width: 178, height: 80 };
const MARGIN = 12;
const MOST_TASK_BARS = 16;
const ICONS = {
  spout: "M5 13h11m-4-4 4 4-4 4m8-10v12",
  bolt: "M14.5 5 8 14h4.5l-1 7L18 12h-4.5z",
  sink: "M13 6v9m-4-4 4 4 4-4M7 16v3h12v-3",
  hop: "M6 10h13l-3-3m4 9H7l3 3",
};

/** @typedef {{kind: keyof ICONS, name: string, detail: string, rate: number, note: string, loads: number[]}} Face */

/** @type {(status: Status, name: string, x: number, y: number) => Element} */
export function node(status, name, x, y) {
  const face = faceOf(status, name);
  const isMarked = words.shownAs(status, status.verdict.component) === name;
  const { label, tone } = words.diagnosis(status);
  const right = NODE.width - MARGIN;
  return svg(
    "g",
    { class: `node ${face.kind}${isMarked ? ` marked ${tone}` : ""}`, transform: `translate(${x} ${y})` },
    svg("title", {}, name),
    isMarked && svg("rect", { class: "halo", x: -5, y: -5, width: NODE.width + 10, height: NODE.height + 10, rx: 16 }),
    svg("rect", { class: "body", ...NODE, rx: 11 }),
    svg("g", { transform: `translate(${MARGIN} ${MARGIN})` }, svg("rect", { class: "chip", width: 26, height: 26, rx: 7 }), svg("path", { d: ICONS[face.kind] })),
    svg("text", { class: "name", x: 46, y: 23 }, fitted(face.name, "600 14px", right - 46)),
    svg("text", { class: "note", x: 46, y: 38 }, fitted(face.detail, "11.5px", right - 46)),
    svg("text", { class: "rate", x: MARGIN, y: face.loads.length ? 60 : 65 }, words.rate(face.rate)),
    svg("text", { class: "note last", x: right, y: face.loads.length ? 60 : 65 }, face.note),
    ...face.loads.map((share, index) => load(share, index, face.loads.length)),
    isMarked && flag(label),
  );
}

/** @type {(status: Status, name: string) => Face} */
function faceOf(status, name) {
  if (Object.hasOwn(status.hops, name)) {
    const { lag, topic } = status.hops[name];
    return { kind: "hop", name, detail: topic, rate: status.spouts[name].rate, note: `lag ${words.short(lag)}`, loads: [] };
  }
  if (Object.hasOwn(status.bolts, name)) {
    const bolt = status.bolts[name];
    if (bolt.built_in && bolt.state) {
      return { kind: "bolt", name, detail: bolt.state.kind, rate: bolt.rate, note: `${words.short(bolt.state.keys)} keys`, loads: [] };
    }
    const loads = bolt.tasks.length > MOST_TASK_BARS ? [bolt.busy] : bolt.tasks.map((task) => task.busy);
    return { kind: "bolt", name, detail: words.tasks(bolt), rate: bolt.rate, note: `${words.percent(bolt.busy)} busy`, loads };
  }
  if (Object.hasOwn(status.spouts, name)) {
    const { rate, state, lag, pending, partitions } = status.spouts[name];
    const owned = partitions.filter(({ partition }) => partition !== null).length;
    const detail = state === "reading" ? (owned ? words.counted(owned, "partition") : "spout") : state;
    const note = lag === null ? `${words.short(pending)} pending` : `lag ${words.short(lag)}`;
    return { kind: "spout", name, detail, rate, note, loads: [] };
  }
  const { rate, written } = status.sinks[name];
  const note = `${words.short(written)} written`;
  const letters = status.edges.find(({ to }) => to === name && words.holdsLetters(name));
  return { kind: "sink", name: letters ? "dead letters" : name, detail: letters ? `of ${letters.from}` : "sink", rate, note, loads: [] };
}

/** @type {(share: number, index: number, count: number) => Element} */
function load(share, index, count) {
  const pitch = (NODE.width - 2 * MARGIN + 3) / count;
  const place = { x: MARGIN + index * pitch, y: 67, height: 4, rx: 2 };
  const filled = svg("rect", { ...place, class: "filled", width: (share * (pitch - 3)).toFixed(1) });
  return svg("g", { class: "bar" }, svg("rect", { ...place, width: pitch - 3 }), filled);
}

/** @type {(label: string) => Element} */
function flag(label) {
  const width = widthOf(label, "600 11px") + 18;
  const x = NODE.width - width - 10;
  return svg("g", { class: "tag" }, svg("rect", { x, y: -12, width, height: 19, rx: 9.5 }), svg("text", { x: x + width / 2, y: 1.5 }, label));
}
