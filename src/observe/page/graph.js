// The topology as one drawing, turned and scaled to suit the window.

import { svg } from "./dom.js";
import { layOut } from "./layout.js";
import { fitted, widthOf } from "./lettering.js";
import { NODE, node } from "./nodes.js";
import * as words from "./words.js";

const PADDING = 14;
/** A drawing that would be smaller is turned if that helps, and else scrolls. */
const SMALLEST_SCALE = 0.7;
const RIGHTWARD = { length: NODE.width, breadth: NODE.height, between: 76, lane: 12, gap: 22, isDownward: false };
const DOWNWARD = { length: NODE.height, breadth: NODE.width, between: 66, lane: 44, gap: 16, isDownward: true };
const LABEL = { width: 64, height: 32 };
const ARROW = 7;

/** @typedef {{x: number, y: number}} Spot */
/** @typedef {import("./layout.js").Link & {edges: Edge[]}} Bundle All the edges between two components. */

/** @type {{key: string, layouts: import("./layout.js").Layout[]} | undefined} */
let remembered;

/** @type {(status: Status, room: number) => Element} */
export function graph(status, room) {
  const all = bundles(status);
  const [wide, tall] = layouts(status, all).map((layout, index) => {
    const way = index ? DOWNWARD : RIGHTWARD;
    /** @type {(along: number, across: number) => Spot} */
    const spot = (along, across) => (way.isDownward ? { x: across, y: along } : { x: along, y: across });
    const size = spot(layout.layers * (way.length + way.between) - way.between + 2 * PADDING, layout.breadth + 2 * PADDING);
    return { ...layout, way, spot, size, scale: Math.min(room / size.x, 1) };
  });
  const { slots, routes, way, spot, size, scale } = wide.scale >= Math.min(SMALLEST_SCALE, tall.scale) ? wide : tall;
  /** @type {(slot: import("./layout.js").Slot) => number} */
  const start = (slot) => slot.layer * (way.length + way.between);
  /** @type {Spot[]} */
  const labelled = [];
  const edges = all.map((bundle, index) => {
    const spots = routes[index].flatMap((slot) => [spot(start(slot), slot.place), spot(start(slot) + way.length, slot.place)]).slice(1, -1);
    return { rate: rateOf(bundle), line: line(bundle, spots, way.isDownward), label: label(bundle, spots, way.isDownward, labelled) };
  });
  // Where arrows meet, one that carries something is on top.
  const lines = edges.toSorted((a, b) => Math.sign(a.rate) - Math.sign(b.rate)).map(({ line }) => line);
  const nodes = [...slots].map(([name, slot]) => {
    const { x, y } = spot(start(slot), slot.place - way.breadth / 2);
    return node(status, name, x, y);
  });
  const [width, height] = [size.x, size.y].map((length) => Math.floor(length * Math.max(scale, SMALLEST_SCALE)));
  const frame = { width, height, viewBox: `${-PADDING} ${-PADDING} ${size.x} ${size.y}`, class: way.isDownward ? "downward" : "rightward" };
  return svg("svg", frame, ...lines, ...edges.map(({ label }) => label), ...nodes);
}

/** @type {(status: Status) => Bundle[]} */
function bundles(status) {
  /** @type {Map<string, Bundle>} */
  const found = new Map();
  for (const edge of status.edges) {
    const link = { from: edge.from, to: words.shownAs(status, edge.to), isMinor: words.holdsLetters(edge.to) };
    const key = JSON.stringify(link);
    found.set(key, { ...link, edges: [...(found.get(key)?.edges ?? []), edge] });
  }
  return [...found.values()];
}

/** @type {(status: Status, all: Bundle[]) => import("./layout.js").Layout[]} */
function layouts(status, all) {
  const components = [status.spouts, status.bolts, status.sinks].flatMap(Object.keys);
  const names = components.filter((name) => words.shownAs(status, name) === name);
  const key = JSON.stringify([names, all.map(({ from, to }) => [from, to])]);
  if (remembered?.key !== key) {
    remembered = { key, layouts: [RIGHTWARD, DOWNWARD].map((way) => layOut(names, all, way)) };
  }
  return remembered.layouts;
}

/** @type {(bundle: Bundle) => number} */
const rateOf = ({ edges }) => edges.reduce((sum, edge) => sum + edge.rate, 0);

/** @type {(bundle: Bundle, spots: Spot[], isDownward: boolean) => Element} */
function line(bundle, spots, isDownward) {
  const tip = spots[spots.length - 1];
  const base = isDownward ? { x: tip.x, y: tip.y - ARROW } : { x: tip.x - ARROW, y: tip.y };
  const curves = [...spots.slice(1, -1), base].map(({ x, y }, index) => {
    const from = spots[index];
    const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
    return isDownward ? `C${from.x},${midY} ${x},${midY} ${x},${y}` : `C${midX},${from.y} ${midX},${y} ${x},${y}`;
  });
  const rate = rateOf(bundle);
  const isJammed = bundle.edges.some(({ queue_full }) => queue_full >= 0.5);
  const names = bundle.edges.map(({ stream, grouping }) => `${stream} (${grouping})`).join(", ");
  return svg(
    "g",
    { class: `edge ${isJammed ? "jammed" : rate > 0 ? "flowing" : "still"}` },
    svg("title", {}, `${bundle.from} → ${bundle.to}: ${names}, ${words.rate(rate)}${isJammed ? "; the queue is full" : ""}`),
    svg("path", { d: `M${spots[0].x},${spots[0].y}${curves.join("")}`, "stroke-width": (1.25 + 0.3 * Math.round(Math.log10(1 + rate))).toFixed(2) }),
    svg("path", { class: "arrow", d: `M${tip.x},${tip.y}${isDownward ? `l-4.5,-${ARROW + 1}h9` : `l-${ARROW + 1},-4.5v9`}z` }),
  );
}

/**
 * It goes to the first stretch of its edge that is clear of those `labelled`, or is left out.
 * @type {(bundle: Bundle, spots: Spot[], isDownward: boolean, labelled: Spot[]) => Element | null}
 */
function label(bundle, spots, isDownward, labelled) {
  const middles = spots.slice(1).map((spot, index) => ({ x: (spots[index].x + spot.x) / 2, y: (spots[index].y + spot.y) / 2 }));
  /** @type {(spot: Spot) => boolean} */
  const isClear = ({ x, y }) => labelled.every((other) => Math.abs(other.x - x) >= LABEL.width || Math.abs(other.y - y) >= LABEL.height);
  // A long edge has most room where it passes a layer.
  const place = [...middles.slice(1), middles[0]].find(isClear);
  if (!place) return null;
  labelled.push(place);
  const notes = bundle.edges.flatMap(({ stream, grouping }) => (bundle.isMinor ? [] : [stream, grouping]));
  const unusual = [...new Set(notes)].filter((word) => !["default", "shuffle"].includes(word));
  const [rate, note] = [words.rate(rateOf(bundle)), fitted(unusual.join(", "), "10.5px", LABEL.width - 10)];
  const [width, height] = [12 + Math.max(widthOf(rate, "11px"), widthOf(note, "10.5px")), note ? 30 : 18];
  return svg(
    "g",
    { class: "label", transform: `translate(${place.x - (isDownward ? 0 : ARROW / 2)} ${place.y - (isDownward ? ARROW : 0)})` },
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 9 }),
    svg("text", { y: note ? -2 : 3.8 }, rate),
    svg("text", { y: 10, class: "note" }, note),
  );
}
