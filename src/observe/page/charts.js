// Throughput, latency and lag over the last minutes.

import { html, svg } from "./dom.js";
import * as words from "./words.js";

const [WIDTH, HEIGHT] = [1000, 100];
const SHORTEST_SPAN_MS = 30e3;

/** @typedef {{key: "rate" | "p50_ms" | "p99_ms" | "lag", label?: string}} Series */
/** @typedef {{title: string, tone: string, say: words.Wording, series: Series[]}} Chart */

/** @type {Chart[]} */
const CHARTS = [
  { title: "Throughput", tone: "first", say: words.rate, series: [{ key: "rate", label: "records finished" }] },
  { title: "Complete latency", tone: "second", say: words.milliseconds, series: [{ key: "p50_ms", label: "p50" }, { key: "p99_ms", label: "p99" }] },
  { title: "Lag", tone: "third", say: words.short, series: [{ key: "lag", label: "records" }] },
];

/**
 * `pointer` is where the reader points, from 0 at the left edge to 1 at the right.
 * @type {(points: Point[], pointer: number | null) => Element[]}
 */
export function charts(points, pointer) {
  const end = points.at(-1)?.time_ms ?? 0;
  const span = Math.max(end - (points[0]?.time_ms ?? 0), SHORTEST_SPAN_MS);
  /** @type {(point: Point) => number} */
  const across = (point) => 1 - (end - point.time_ms) / span;
  const pointed = pointer === null ? undefined : points.find((point) => across(point) >= pointer);
  return CHARTS.map(({ title, tone, say, series }) => {
    const top = roundUp(Math.max(...series.flatMap(({ key }) => points.map((point) => point[key] ?? 0))));
    const lines = series.map(({ key }, index) => {
      const known = points.filter((point) => point[key] !== null);
      return line(known.map((point) => [WIDTH * across(point), HEIGHT * (1 - Number(point[key]) / top)]), index ? null : tone);
    });
    const rules = [0, HEIGHT / 2, HEIGHT].map((y) => svg("path", { class: "rule", d: `M0,${y}H${WIDTH}` }));
    const cursor = pointed ? svg("path", { class: "cursor", d: `M${WIDTH * across(pointed)},0V${HEIGHT}` }) : null;
    const frame = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": title };
    const figures = series.flatMap(({ key, label }, index) => [
      html(index ? "b.lesser" : "b", say((pointed ?? points.at(-1))?.[key])),
      html("span", label ?? ""),
    ]);
    const when = pointed ? new Date(pointed.time_ms).toLocaleTimeString() : "now";
    return html(
      `section.card.chart.${tone}`,
      html("h2", title),
      html("div.figures", ...figures),
      html(
        "div.plot",
        html("div.scale", ...[top, top / 2, 0].map((value) => html("span", value ? say(value) : "0"))),
        svg("svg", frame, fade(tone), ...rules, ...lines, cursor),
        html("div.times", html("span", `${words.seconds(Math.round(span / 1e3))} ago`), html("span", when)),
      ),
    );
  });
}

/** @type {(id: string) => Element} */
const fade = (id) => svg("linearGradient", { id, x2: 0, y2: 1 }, svg("stop", { "stop-opacity": 0.3 }), svg("stop", { offset: 1, "stop-opacity": 0.02 }));

/**
 * The main line has the id of a fade to fill the area below it.
 * @type {(spots: number[][], fade: string | null) => Element | null}
 */
function line(spots, fade) {
  if (!spots.length) return null;
  const places = spots.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`);
  const d = `M${places.join("L")}`;
  if (!fade) return svg("g", { class: "lesser" }, svg("path", { class: "line", d }));
  const area = svg("path", { fill: `url(#${fade})`, d: `${d}V${HEIGHT}H${spots[0][0].toFixed(1)}Z` });
  return svg("g", { class: "main" }, area, svg("path", { class: "line", d }), svg("path", { class: "tip", d: `M${places.at(-1)}h0` }));
}

/** @type {(highest: number) => number} */
function roundUp(highest) {
  if (!(highest > 0)) return 2;
  const power = 10 ** Math.floor(Math.log10(highest));
  return power * ([1.2, 2, 3, 4, 6, 8, 10].find((step) => step * power >= highest * 1.05) ?? 12);
}
