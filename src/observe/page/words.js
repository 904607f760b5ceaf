// Figures as people read them. One that is not known is a dash.

/** @typedef {(figure: number | null | undefined) => string} Wording */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
/** @type {[number, string][]} */
const TIME_UNITS = [[172_800e3, "days"], [7200e3, "h"], [120e3, "min"], [1e3, "s"], [1, "ms"], [0, "µs"]];
/** @type {Record<string, number>} */
const MILLISECONDS = { days: 86_400e3, h: 3600e3, min: 60e3, s: 1e3, ms: 1, µs: 1e-3 };

/** @type {(say: (figure: number) => string) => Wording} */
const known = (say) => (figure) => (typeof figure === "number" ? say(figure) : "–");

export const count = known((figure) => WHOLE.format(figure));
export const short = known((figure) => SHORT.format(figure));
export const rate = known((figure) => `${figure < 10 ? Number(figure.toFixed(1)) : short(Math.round(figure))}/s`);
export const percent = known((share) => `${Math.round(share * 100)}%`);
export const bytes = known((size) => {
  if (size > 0 && size < 2 ** 20) return `${Math.ceil(size / 2 ** 10)} KiB`;
  return size < 2 ** 30 ? `${Math.round(size / 2 ** 20)} MiB` : `${short(size / 2 ** 30)} GiB`;
});
export const date = known((epochMs) => new Date(epochMs).toJSON()?.replace(/\.\d+/, "") ?? String(epochMs));
export const seconds = known((figure) => milliseconds(figure * 1e3));

/** @type {Wording} */
export const milliseconds = known((figure) => {
  const unit = TIME_UNITS.find(([from]) => figure >= from)?.[1];
  if (!figure || !unit) return "0";
  const size = figure / MILLISECONDS[unit];
  return `${Number(size.toFixed(size < 100 ? 1 : 0))} ${unit}`;
});

/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(bolt: Bolt) => string} */
export function tasks({ parallelism, concurrency, auto_parallelism, auto_concurrency, built_in }) {
  if (built_in) return "built in";
  return `${counted(parallelism, "task")}${concurrency > 1 ? ` × ${concurrency}` : ""}${auto_parallelism || auto_concurrency ? ", auto" : ""}`;
}

/** @type {(name: string) => boolean} */
export const holdsLetters = (name) => name.endsWith(".dead_letters");

/**
 * A hop's two ends are shown as one, under its reader's name.
 * @type {<T extends string | null>(status: Status, name: T) => string | T}
 */
export const shownAs = ({ hops }, name) => Object.entries(hops).find(([, { writer }]) => writer === name)?.[0] ?? name;

/** @type {Record<string, [label: string, tone: string]>} */
export const ROLES = {
  active: ["active host", "calm"],
  standby: ["standing by", "slow"],
  sharing: ["shares its group", "calm"],
};

/** @type {Record<string, [label: string, tone: string]>} */
const KINDS = {
  none: ["Keeping up", "good"],
  idle: ["Idle", "good"],
  starting: ["Starting", "calm"],
  restoring: ["Restoring", "slow"],
  standby: ["Standing by", "calm"],
  ending: ["Ending", "calm"],
  paused: ["Paused", "calm"],
  cpu: ["CPU-bound", "slow"],
  waiting: ["Waiting", "slow"],
  hot_key: ["Hot key", "slow"],
  rate_limit: ["Rate limit", "slow"],
  sink: ["Slow sink", "slow"],
  broker: ["Broker", "slow"],
  reading: ["Reading", "slow"],
  max_pending: ["At its limit", "slow"],
  host: ["Host", "slow"],
  later_stage: ["Later stage", "slow"],
  late: ["Late tuples", "slow"],
  failing: ["Failing", "bad"],
  crashing: ["Crashing", "bad"],
  hung: ["Hung", "bad"],
  unacked: ["Never acked", "bad"],
};

/** @type {(status: Status) => {label: string, tone: string}} */
export function diagnosis({ verdict }) {
  const [label, tone] = KINDS[verdict.kind];
  return { label, tone };
}
