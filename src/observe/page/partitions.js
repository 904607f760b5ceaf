// The partitions that this host reads, a tile each.

import { bar, card, html, withAttributes } from "./dom.js";
import * as words from "./words.js";

const MOST_TILES = 48;
/** A bar is full at the greatest lag, or at this one, so that a few records do not look like a backlog. */
const SMALLEST_FULL_LAG = 1000;

/** @type {(status: Status) => Element} */
export function partitions(status) {
  const topics = Object.entries(status.spouts).flatMap(([spout, { partitions }]) =>
    [...Map.groupBy(partitions, ({ topic }) => topic)].map(([topic, owned]) => ({ spout, topic, owned })),
  );
  const full = topics.flatMap(({ owned }) => owned).reduce((most, { lag }) => Math.max(most, lag ?? 0), SMALLEST_FULL_LAG);
  const groups = topics.map(({ spout, topic, owned }) => {
    const shown = owned.length > MOST_TILES ? owned.toSorted((a, b) => (b.lag ?? 0) - (a.lag ?? 0)).slice(0, MOST_TILES) : owned;
    const count = owned[0].partition === null ? "a file" : words.counted(owned.length, "partition");
    const rest = shown.length < owned.length ? `; these ${shown.length} lag the most` : "";
    const heading = html("h3", topic, html("span.when", `${count}${spout === topic ? "" : `, read by ${spout}`}${rest}`));
    return html("div.topic", heading, html("div.tiles", ...shown.map((each) => tile(each, full))));
  });
  const none = status.host.role === "standby" ? "None, while this host stands by." : "This host has none.";
  return card("Partitions", groups.length ? html("div.list", ...groups) : html("p.aside", none));
}

/** @type {(partition: Partition, full: number) => Element} */
function tile({ name, partition, finished_to, end, lag, lag_seconds }, full) {
  const behind = lag === 0 ? "caught up" : lag_seconds === null ? "not read yet" : `${words.seconds(lag_seconds)} behind`;
  const element = html(
    "div.tile.third",
    html("div.figures", html("span", partition === null ? "lag" : `#${partition}`), html("b", words.short(lag))),
    bar((lag ?? 0) / full),
    html("small", lag === null ? "not known yet" : behind),
  );
  return withAttributes(element, { title: `${name}: finished to ${words.count(finished_to)} of ${words.count(end)}` });
}
