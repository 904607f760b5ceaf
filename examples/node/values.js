// Tuple values in JSON: protocol/values.md.
"use strict";

const MAX_DEPTH = 64;
const MAX_NUMBER_LENGTH = 4096;
const TAGS = ["$bytes", "$float", "$map"];

/** A float with a whole value, such as 1.0, which a plain number would turn into an integer. */
class Float extends Number {}

/** A number such as 19.90, whose digits a float would change. It counts as the nearest float. */
class Decimal extends Float {
  /** @param {string} digits A JSON number. */
  constructor(digits) {
    if (!/^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(digits)) throw new SyntaxError(`${digits} is no JSON number`);
    super(digits);
    this.digits = digits;
  }
}

/**
 * Parses a frame. JSON.parse would round large integers and lose the point of 1.0,
 * so those numbers are first rewritten as {"$float": "digits"} for `decode`.
 * @param {string} text
 * @returns {any}
 */
function parse(text) {
  let quoted = false;
  const guarded = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') quoted = !quoted;
    else if (!quoted && !(/^-?\d+$/.test(token) && Number.isSafeInteger(Number(token)))) {
      return `{"$float":"${token}"}`;
    }
    return token;
  });
  return JSON.parse(guarded);
}

/**
 * Turns a part of what `parse` returned into a value.
 * @param {any} json
 * @param {boolean} [decimals] The frame says that it holds some.
 * @returns {any}
 */
function decode(json, decimals) {
  if (json === null || typeof json !== "object") return json;
  if (Array.isArray(json)) return json.map((item) => decode(item, decimals));
  const tag = tagOf(json);
  if (tag === "$bytes") return Buffer.from(json.$bytes, "base64");
  if (tag === "$float") {
    if (/^-?\d+$/.test(json.$float)) return BigInt(json.$float);
    const number = Number(json.$float);
    if (decimals && /\d/.test(json.$float) && encodeFloat(number) !== json.$float) return new Decimal(json.$float);
    return Number.isSafeInteger(number) ? new Float(number) : number;
  }
  const entries = Object.entries(tag ? json.$map : json);
  return Object.fromEntries(entries.map(([key, item]) => [key, decode(item, decimals)]));
}

/**
 * Returns a value's JSON, or throws where JSON.stringify would silently change it.
 * @param {any} value
 * @returns {string}
 */
function encode(value, depth = 0) {
  if (value === null || typeof value === "boolean") return String(value);
  if (Number.isSafeInteger(value) && !Object.is(value, -0)) return String(value);
  if (typeof value === "bigint" || value instanceof Decimal) {
    const digits = value instanceof Decimal ? value.digits : String(value);
    if (digits.length > MAX_NUMBER_LENGTH) throw new RangeError(`a number has at most ${MAX_NUMBER_LENGTH} characters`);
    return digits;
  }
  if (typeof value === "number" || value instanceof Float) return encodeFloat(Number(value));
  if (typeof value === "string") {
    if (!value.isWellFormed()) throw new TypeError("cannot emit text with a lone surrogate");
    return JSON.stringify(value);
  }
  if (value instanceof Uint8Array) return `{"$bytes":"${Buffer.from(value).toString("base64")}"}`;
  if (depth >= MAX_DEPTH) throw new RangeError(`cannot emit a value nested more than ${MAX_DEPTH} deep`);
  if (Array.isArray(value)) return `[${Array.from(value, (item) => encode(item, depth + 1))}]`;
  if (typeof value !== "object" || ![null, Object.prototype].includes(Object.getPrototypeOf(value))) {
    throw new TypeError(`cannot emit a value of type ${value?.constructor?.name ?? typeof value}`);
  }
  const map = `{${Object.entries(value).map(([key, item]) => `${encode(key)}:${encode(item, depth + 1)}`)}}`;
  return tagOf(value) ? `{"$map":${map}}` : map;
}

/** @param {number} number */
function encodeFloat(number) {
  if (!Number.isFinite(number)) return `{"$float":"${number}"}`;
  const text = Object.is(number, -0) ? "-0" : String(number);
  return /[.e]/.test(text) ? text : `${text}.0`;
}

/** @param {object} map */
function tagOf(map) {
  const keys = Object.keys(map);
  return keys.length === 1 && TAGS.includes(keys[0]) ? keys[0] : undefined;
}

module.exports = { Decimal, Float, parse, decode, encode };
