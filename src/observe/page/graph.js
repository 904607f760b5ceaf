// The topology: CSS lays the components out in layers, and the edges are drawn to wherever it put them.

import { bar, byId, html, show, svg, withAttributes } from "./dom.js";
import * as words from "./words.js";

const MOST_TASK_BARS = 16;

/** @typedef {{x: number, y: number}} Spot */
/** @typedef {{element: Element, from: Slot[], place: number}} Slot A component, or room for an edge to pass a layer. */

/** @type {(status: Status) => void} */
export function drawGraph(status) {
  const { layers, routes } = arrange(status);
  show(byId("layers"), layers.map((layer) => html("div.layer", ...layer.map((slot) => slot.element))));
  const frame = byId("graph").getBoundingClientRect();
  /** @type {Map<Slot, Element>} */
  const shown = new Map();
  layers.forEach((layer, depth) => {
    layer.forEach((slot, index) => shown.set(slot, byId("layers").children[depth].children[index]));
  });
  const downward = getComputedStyle(byId("layers")).flexDirection === "column";
  /** @type {(slot: Slot) => Spot[]} Where an edge comes in, and where it goes out. */
  const ports = (slot) => {
    const box = (shown.get(slot) ?? slot.element).getBoundingClientRect();
    return [0, 1].map((side) => ({
      x: box.left - frame.left + box.width * (downward ? 0.5 : side),
      y: box.top - frame.top + box.height * (downward ? side : 0.5),
    }));
  };
  const drawn = routes.map(({ edges, slots }) => edge(edges, slots.flatMap(ports).slice(1, -1), downward));
  show(byId("edges"), [...drawn.map(({ line }) => line), ...drawn.map(({ label }) => label)]);
}

/** @type {(status: Status) => {layers: Slot[][], routes: {edges: Edge[], slots: Slot[]}[]}} */
function arrange(status) {
  // Edges come upstream first, so each one's start has its depth already.
  const depths = new Map(Object.keys(status.spouts).map((name) => [name, 0]));
  /** @type {(name: string) => number} */
  const depth = (name) => depths.get(name) ?? 0;
  /** @type {Map<string, Edge[]>} */
  const pairs = new Map();
  for (const each of status.edges) {
    depths.set(each.to, Math.max(depth(each.to), depth(each.from) + 1));
    const pair = JSON.stringify([each.from, each.to]);
    pairs.set(pair, [...(pairs.get(pair) ?? []), each]);
  }
  /** @type {Slot[][]} */
  const layers = [];
  /** @type {(layer: number, element: Element) => Slot} */
  const add = (layer, element) => {
    const slot = { element, from: [], place: 0 };
    (layers[layer] ??= []).push(slot);
    return slot;
  };
  const nodes = new Map([...depths.keys()].map((name) => [name, add(depth(name), node(status, name))]));
  const routes = [...pairs.values()].map((edges) => {
    const [{ from, to }] = edges;
    const gaps = Array.from({ length: depth(to) - depth(from) - 1 }, (_, step) => add(depth(from) + 1 + step, html("div.gap")));
    const slots = /** @type {Slot[]} */ ([nodes.get(from), ...gaps, nodes.get(to)]);
    slots.slice(1).forEach((slot, index) => slot.from.push(slots[index]));
    return { edges, slots };
  });
  // Edges cross less if each slot sits near what feeds it.
  for (const layer of layers) {
    for (const slot of layer) slot.place = slot.from.reduce((sum, from) => sum + from.place / slot.from.length, 0);
    layer.sort((a, b) => a.place - b.place).forEach((slot, index) => (slot.place = index - layer.length / 2));
  }
  return { layers, routes };
}

/** @type {(status: Status, name: string) => Element} */
function node(status, name) {
  const { label, tone } = words.diagnosis(status);
  const isMarked = status.verdict.component === name;
  /** @type {(kind: string, rate: number, note: string, ...more: Element[]) => Element} */
  const card = (kind, rate, note, ...more) =>
    html(
      isMarked ? `div.node.marked.${tone}` : "div.node",
      isMarked && html("span.flag", label),
      html("div.kind", kind),
      withAttributes(html("div.name", name), { title: name }),
      html("div.figures", html("b", words.rate(rate)), html("span", note)),
      ...more,
    );
  if (Object.hasOwn(status.bolts, name)) {
    const bolt = status.bolts[name];
    const shares = bolt.tasks.length > MOST_TASK_BARS ? [bolt.busy] : bolt.tasks.map((task) => task.busy);
    const load = html("div.load", ...shares.map(bar));
    return card(`bolt · ${words.tasks(bolt)}`, bolt.rate, `${words.percent(bolt.busy)} busy`, load);
  }
  if (Object.hasOwn(status.spouts, name)) {
    const { rate, state, lag, pending } = status.spouts[name];
    const note = lag === null ? `${words.short(pending)} open` : `lag ${words.short(lag)}`;
    return card(state === "reading" ? "spout" : `spout · ${state}`, rate, note);
  }
  return card("sink", status.sinks[name].rate, `${words.short(status.sinks[name].written)} in all`);
}

/** @type {(edges: Edge[], spots: Spot[], downward: boolean) => {line: Element, label: Element}} */
function edge(edges, spots, downward) {
  const curves = spots.slice(1).map(({ x, y }, index) => {
    const from = spots[index];
    const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
    return downward ? `C${from.x},${midY} ${x},${midY} ${x},${y}` : `C${midX},${from.y} ${midX},${y} ${x},${y}`;
  });
  const d = `M${spots[0].x},${spots[0].y}${curves.join("")}`;
  const rate = edges.reduce((sum, each) => sum + each.rate, 0);
  const [x, y] = [(spots[0].x + spots[1].x) / 2, (spots[0].y + spots[1].y) / 2];
  const notes = edges.flatMap(({ stream, grouping }) => [stream, stream === "dead_letters" ? "shuffle" : grouping]);
  const note = [...new Set(notes)].filter((word) => !["default", "shuffle"].includes(word)).join(", ");
  return {
    line: svg("g", { class: rate > 0 ? "flowing" : "still" }, svg("path", { d }), svg("path", { d, class: "drops" })),
    label: svg(
      "g",
      { transform: `translate(${x} ${y})`, class: downward ? "beside" : "above" },
      svg("text", { y: downward ? -2 : -8 }, words.rate(rate)),
      svg("text", { y: downward ? 12 : 16, class: "note" }, note.length > 14 ? `${note.slice(0, 13)}…` : note),
    ),
  };
}
