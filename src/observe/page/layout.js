// Where the components of a graph go: in layers from the spouts on, each near those that it is joined to.

/**
 * A component, or room for an edge to pass a layer. `place` is its middle, across the flow; the lighter of two gives way.
 * @typedef {{layer: number, breadth: number, weight: number, place: number, before: Slot[], after: Slot[]}} Slot
 */
/** @typedef {{from: string, to: string, isMinor: boolean}} Link */
/** @typedef {{slots: Map<string, Slot>, routes: Slot[][], layers: number, breadth: number}} Layout */

/** @type {("before" | "after")[]} Whose places each sweep goes by. */
const SWEEPS = ["before", "after", "before", "after", "before", "after", "before"];
const MINOR_WEIGHT = 1e-4;

/**
 * The links must form no cycle. There is a route for each, in their order.
 * @type {(names: string[], links: Link[], sizes: {breadth: number, lane: number, gap: number}) => Layout}
 */
export function layOut(names, links, { breadth, lane, gap }) {
  /** @type {Slot[][]} */
  const layers = [];
  /** @type {(layer: number, breadth: number) => Slot} */
  const add = (layer, breadth) => {
    const slot = { layer, breadth, weight: 1, place: 0, before: [], after: [] };
    (layers[layer] ??= []).push(slot);
    return slot;
  };
  const slots = new Map([...depths(names, links)].map(([name, depth]) => [name, add(depth, breadth)]));
  const routes = links.map(({ from, to, isMinor }) => {
    const [first, last] = /** @type {Slot[]} */ ([slots.get(from), slots.get(to)]);
    const between = Array.from({ length: last.layer - first.layer - 1 }, (_, step) => add(first.layer + 1 + step, lane));
    if (isMinor) last.weight = MINOR_WEIGHT;
    const route = [first, ...between, last];
    route.slice(1).forEach((slot, index) => {
      slot.before.push(route[index]);
      route[index].after.push(slot);
    });
    return route;
  });
  for (const side of SWEEPS) {
    for (const layer of side === "before" ? layers : layers.toReversed()) settle(layer, side, gap);
  }
  const all = layers.flat();
  const start = all.reduce((least, slot) => Math.min(least, slot.place - slot.breadth / 2), Infinity);
  for (const slot of all) slot.place -= start;
  return { slots, routes, layers: layers.length, breadth: all.reduce((most, slot) => Math.max(most, slot.place + slot.breadth / 2), 0) };
}

/** @type {(names: string[], links: Link[]) => Map<string, number>} */
function depths(names, links) {
  const found = new Map(names.map((name) => [name, 0]));
  /** @type {(name: string) => number} */
  const depth = (name) => found.get(name) ?? 0;
  for (let late = links; late.length; late = links.filter(({ from, to }) => depth(to) <= depth(from))) {
    for (const { from, to } of late) found.set(to, Math.max(depth(to), depth(from) + 1));
  }
  // A spout stands just before the first of its readers.
  const fed = new Set(links.map(({ to }) => to));
  for (const name of names.filter((name) => !fed.has(name))) {
    const readers = links.filter(({ from }) => from === name).map(({ to }) => depth(to));
    if (readers.length) found.set(name, Math.min(...readers) - 1);
  }
  return found;
}

/**
 * Moves each slot to the middle of its neighbours on one side. Those that would overlap move as one block.
 * @type {(layer: Slot[], side: "before" | "after", gap: number) => void}
 */
function settle(layer, side, gap) {
  for (const slot of layer) {
    const pulling = slot[side].filter((other) => other.weight >= slot.weight);
    if (pulling.length) slot.place = pulling.reduce((sum, other) => sum + other.place, 0) / pulling.length;
  }
  layer.sort((a, b) => a.place - b.place);
  /** @type {{shift: number, weight: number, slots: Slot[]}[]} How far each block is from where it would be if all were packed tight. */
  const blocks = [];
  let packed = 0;
  for (const slot of layer) {
    const tight = packed + slot.breadth / 2;
    let block = { shift: slot.place - tight, weight: slot.weight, slots: [slot] };
    [slot.place, packed] = [tight, packed + slot.breadth + gap];
    for (let last = blocks.at(-1); last && last.shift > block.shift; last = blocks.at(-1)) {
      const weight = last.weight + block.weight;
      block = { shift: (last.shift * last.weight + block.shift * block.weight) / weight, weight, slots: [...last.slots, ...block.slots] };
      blocks.pop();
    }
    blocks.push(block);
  }
  for (const { shift, slots } of blocks) for (const slot of slots) slot.place += shift;
}
