// The tables and the errors.

import { bar, card, html, withAttributes } from "./dom.js";
import { partitions } from "./partitions.js";
import * as words from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {(status: Status) => Child[]} */
export function details(status) {
  const components = [spouts(status), bolts(status), states(status)];
  return [html("div.pair", partitions(status), errors(status)), ...components, html("div.pair", sinks(status), metrics(status))];
}

/** @type {(headings: string[], rows: Child[][]) => Element} */
function table(headings, rows) {
  const head = html("thead", html("tr", ...headings.map((heading) => html("th", heading))));
  const body = html("tbody", ...rows.map((cells) => html("tr", ...cells.map((cell) => html("td", cell)))));
  return withAttributes(html("div.scrolls", html("table", head, body)), { tabindex: 0 });
}

/** @type {(figure: string, share: number) => Element} */
const gauge = (figure, share) => html("span.gauge", bar(share), html("span", figure));

/** @type {(status: Status, name: string) => Element} */
const nameOf = (status, name) =>
  withAttributes(html(status.verdict.component === name ? `span.culprit.${words.diagnosis(status).tone}` : "span", name), { title: name });

/** @type {(count: number) => Element} */
const mishaps = (count) => html(count ? "span.mishaps" : "span", words.count(count));

/** @type {(spread: Spread | null) => string} */
const both = (spread) => (spread ? `${words.milliseconds(spread.p50)} / ${words.milliseconds(spread.p99)}` : "–");

/** @type {(status: Status) => Element} */
function spouts(status) {
  const all = Object.entries(status.spouts);
  const rows = all.map(([name, spout]) => [
    nameOf(status, name),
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
    nameOf(status, name),
    words.rate(bolt.rate),
    words.tasks(bolt),
    bolt.built_in ? "–" : gauge(words.percent(bolt.busy), bolt.busy),
    words.milliseconds(bolt.handler_ms?.mean),
    words.milliseconds(bolt.queue_ms),
    words.count(bolt.queued),
    words.percent(bolt.built_in ? null : bolt.cpu),
    words.bytes(bolt.built_in ? null : bolt.memory_bytes),
    mishaps(bolt.failed),
    mishaps(bolt.restarts),
  ]);
  const headings = ["Name", "Rate", "Runs as", "Busy", "In handler", "In queue", "Queued", "CPU", "Memory", "Failed", "Restarts"];
  return rows.length > 0 && card("Bolts", table(headings, rows));
}

/** @type {(status: Status) => Child} */
function states(status) {
  const all = Object.entries(status.bolts).flatMap(([name, { state }]) => (state ? [{ name, ...state }] : []));
  const rows = all.map((state) => [
    nameOf(status, state.name),
    state.kind,
    words.count(state.keys),
    words.bytes(state.bytes),
    words.count(state.open),
    words.date(state.watermark_ms),
    state.held_by?.partition ?? "–",
    mishaps(state.late),
    state.lag_needed ?? "–",
  ]);
  const skewed = Object.entries(status.spouts).map(
    ([name, { skewed }]) => skewed > 0 && html("p.aside", `Too far ahead to move the watermark of ${name}: ${words.counted(skewed, "record")}.`),
  );
  const headings = ["Name", "Kind", "Keys", "Size", "Open", "Watermark", "Held by", "Late", "Lag needed"];
  return rows.length > 0 && card("State", table(headings, rows), ...skewed);
}

/** @type {(status: Status) => Child} */
function sinks(status) {
  const rows = Object.entries(status.sinks).map(([name, sink]) => [
    nameOf(status, name),
    words.rate(sink.rate),
    words.count(sink.written),
    words.milliseconds(sink.write_ms),
    words.count(sink.queued + sink.unanswered),
  ]);
  return rows.length > 0 && card("Sinks", table(["Name", "Rate", "Written", "A write", "Unwritten"], rows));
}

/** @type {(status: Status) => Element} */
function errors(status) {
  const entries = status.errors.map(({ component, task, age_seconds, times, gist, text }) => {
    const where = html("b", task === null ? component : `${component} task ${task}`);
    const when = `${words.seconds(Math.ceil(age_seconds))} ago${times > 1 ? `, ${words.count(times)} times` : ""}`;
    const entry = html("details", html("summary", where, html("span.when", when), html("code", gist)), html("pre", text));
    return withAttributes(entry, { "data-key": JSON.stringify([component, text]) });
  });
  return card("Errors", entries.length ? html("div.list", ...entries) : html("p.aside", "None so far."));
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
