// Asks the host for its figures once a second, and draws them.

import { charts } from "./charts.js";
import { details } from "./details.js";
import { byId, html, show } from "./dom.js";
import { graph } from "./graph.js";
import * as words from "./words.js";

const PERIOD_MS = 1000;
const PATIENCE_MS = 5000;

/** @type {Status | undefined} */
let status;
/** @type {Point[]} */
let points = [];
/** @type {number | null} */
let pointer = null;

/** @type {(status: Status) => import("./dom.js").Child[]} */
function heading({ name, host }) {
  const facts = [
    host.committed_txid !== null && `batch ${words.count(host.committed_txid)}`,
    `up ${words.seconds(Math.round(host.uptime_seconds))}`,
    `pid ${host.pid}`,
    `${words.percent(host.cpu)} CPU`,
    words.bytes(host.memory_bytes),
  ];
  const role = words.ROLES[host.role];
  return [
    html("h1", name),
    html(`span.pill.${host.phase === "running" ? "good" : "calm"}`, host.phase),
    role ? html(`span.pill.${role[1]}`, role[0]) : null,
    host.restoring && html("span.pill.slow", "restoring"),
    host.unhealthy && html("span.pill.bad", "unhealthy"),
    html("span.facts", facts.filter(Boolean).join(" · ")),
  ];
}

/** @type {(status: Status) => Element} */
function verdict(status) {
  const { label, tone } = words.diagnosis(status);
  const { text, advice } = status.verdict;
  const parts = advice?.split("`").map((part, index) => (index % 2 ? html("code", part) : part));
  const illness = status.host.unhealthy && html("p.aside", `Unhealthy: ${status.host.unhealthy}.`);
  const body = html("div", html("p.finding", text), parts ? html("p.aside", ...parts) : null, illness);
  return html(`section.card.verdict.${tone}`, html("span.flag", label), body);
}

/** @type {(frame: Element, element: Element | null) => void} */
function centre(frame, element) {
  const [outer, inner] = [frame, element ?? frame].map((each) => each.getBoundingClientRect());
  frame.scrollLeft += inner.left + inner.width / 2 - (outer.left + outer.width / 2);
}

function draw() {
  if (!status) return;
  document.title = `${status.name} · polybolt`;
  show(byId("heading"), heading(status));
  show(byId("verdict"), [verdict(status)]);
  show(byId("charts"), charts(points, pointer));
  show(byId("details"), details(status));
  const [frame, isFirst] = [byId("graph"), !byId("graph").firstChild];
  show(frame, [graph(status, frame.clientWidth)]);
  if (isFirst) centre(frame, frame.querySelector(".marked") ?? frame.querySelector(".node"));
}

/** @type {(path: string) => Promise<any>} */
async function get(path) {
  // The page's own URL may hold the token, and `fetch` refuses such a URL.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

async function refresh() {
  if (!document.hidden || !status) {
    const answers = await Promise.all([get("status.json"), get("history.json")]).catch(() => null);
    if (answers) [status, points] = answers;
    byId("offline").hidden = answers !== null;
  }
  setTimeout(refresh, PERIOD_MS);
  if (!document.hidden) draw();
}

/** @type {(event: PointerEvent) => void} */
function point({ type, target, clientX }) {
  const box = target instanceof Element && type === "pointermove" && target.closest("svg")?.getBoundingClientRect();
  pointer = box ? (clientX - box.left) / box.width : null;
  show(byId("charts"), charts(points, pointer));
}

byId("charts").addEventListener("pointermove", point);
byId("charts").addEventListener("pointerleave", point);
addEventListener("resize", draw);
refresh();
