// The tables and the errors.

import { bar, html, withAttributes } from "./dom.js";
import * as words from "./words.js";

const MOST_PARTITIONS = 32;

/** @typedef {import("./dom.js").Child} Child */

/** @type {(status: Status) => Child[]} */
export function details(status) {
  return [spouts(status), bolts(status), html("div.pair", partitions(status), errors(status)), metrics(status)];
}

/** @type {(title: string, ...content: Child[]) => Element} */
const card = (title, ...content) => withAttributes(html("section.card", html("h2", title), ...content), { "aria-label": title });

/** @type {(headings: string[], rows: Child[][]) => Element} */
function table(headings, rows) {
  const head = html("thead", html("tr", ...headings.map((heading) => html("th", heading))));
  const body = html("tbody", ...rows.map((cells) => html("tr", ...cells.map((cell) => html("td", cell)))));
  return withAttributes(html("div.scrolls", html("table", head, body)), { tabindex: 0 });
}

/** @type {(figure: string, share: number) => Element} */
const gauge = (figure, share) => html("span.gauge", bar(share), html("span", figure));

/** @type {(count: number) => Element} */
const mishaps = (count) => html(count ? "span.mishaps" : "span", words.count(count));

/** @type {(spread: Spread | null) => string} */
const both = (spread) => `${words.milliseconds(spread?.p50)} / ${words.milliseconds(spread?.p99)}`;

/** @type {(status: Status) => Element} */
function spouts(status) {
  const all = Object.entries(status.spouts);
  const rows = all.map(([name, spout]) => [
    name,
    words.rate(spout.rate),
    words.count(spout.read),
    words.count(spout.pending),
    words.count(spout.lag),
    words.seconds(spout.lag_seconds),
    both(spout.complete_latency_ms),
    both(spout.end_to_end_latency_ms),
    mishaps(spout.failed),
    mishaps(spout.dead),
  ]);
  const oldest = all.map(
    ([name, { oldest }]) =>
      oldest &&
      html("p.aside", `Oldest unfinished record of ${name}: `, html("b", oldest.record), `, ${words.seconds(oldest.age_seconds)} old, ${oldest.whereabouts}.`),
  );
  const headings = ["Name", "Rate", "Read", "Pending", "Lag", "Behind", "Complete p50 / p99", "End to end p50 / p99", "Failed", "Dead"];
  return card("Spouts", table(headings, rows), ...oldest);
}

/** @type {(status: Status) => Child} */
function bolts(status) {
  const rows = Object.entries(status.bolts).map(([name, bolt]) => [
    name,
    words.rate(bolt.rate),
    words.tasks(bolt),
    gauge(words.percent(bolt.busy), bolt.busy),
    words.milliseconds(bolt.handler_ms?.mean),
    words.milliseconds(bolt.queue_ms),
    words.percent(bolt.cpu),
    words.bytes(bolt.memory_bytes),
    mishaps(bolt.failed),
    mishaps(bolt.restarts),
  ]);
  const headings = ["Name", "Rate", "Runs as", "Busy", "In handler", "In queue", "CPU", "Memory", "Failed", "Restarts"];
  return rows.length > 0 && card("Bolts", table(headings, rows));
}

/** @type {(status: Status) => Element} */
function partitions(status) {
  const all = Object.values(status.spouts).flatMap((spout) => spout.partitions);
  if (!all.length) return card("Partitions", html("p.aside", "This host has none."));
  const byLag = all.toSorted((a, b) => (b.lag ?? 0) - (a.lag ?? 0));
  const shown = all.length > MOST_PARTITIONS ? byLag.slice(0, MOST_PARTITIONS) : all;
  const rows = shown.map(({ name, finished_to, lag, lag_seconds }) => [
    name,
    words.count(finished_to),
    gauge(words.count(lag), (lag ?? 0) / (byLag[0].lag || 1)),
    words.seconds(lag_seconds),
  ]);
  const rest = shown.length < all.length && html("p.aside", `These ${shown.length} of ${words.count(all.length)} lag the most.`);
  return card("Partitions", table(["Name", "Finished to", "Lag", "Behind"], rows), rest);
}

/** @type {(status: Status) => Element} */
function errors(status) {
  const entries = status.errors.map(({ component, task, age_seconds, times, gist, text }) => {
    const where = html("b", task === null ? component : `${component} task ${task}`);
    const when = `${words.seconds(Math.ceil(age_seconds))} ago${times > 1 ? `, ${words.count(times)} times` : ""}`;
    return html("details", html("summary", where, html("span.when", when), html("code", gist)), html("pre", text));
  });
  return card("Errors", entries.length ? html("div.errors", ...entries) : html("p.aside", "None so far."));
}

/** @type {(status: Status) => Child} */
function metrics(status) {
  const components = [...Object.entries(status.spouts), ...Object.entries(status.bolts)];
  const rows = components.flatMap(([component, { metrics }]) =>
    Object.entries(metrics).map(([name, metric]) => [name, component, Object.keys(metric)[0], reading(metric)]),
  );
  return rows.length > 0 && card("Components’ own metrics", table(["Name", "Component", "Kind", "Value"], rows));
}

/** @type {(metric: OwnMetric) => string} */
function reading(metric) {
  if ("counter" in metric) return words.short(metric.counter);
  if ("gauge" in metric) return Object.values(metric.gauge).map(words.short).join(", ");
  return `p50 ${words.short(metric.histogram?.p50)}, p99 ${words.short(metric.histogram?.p99)}`;
}
