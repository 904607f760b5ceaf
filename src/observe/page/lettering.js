// Measuring text, since SVG neither sizes a box to it nor cuts it short.

const PEN = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
const FAMILY = getComputedStyle(document.body).fontFamily;
/** More than fit anywhere. */
const MOST_CHARACTERS = 48;

/**
 * `font` is a weight and a size, as CSS has them.
 * @type {(text: string, font: string) => number}
 */
export function widthOf(text, font) {
  PEN.font = `${font} ${FAMILY}`;
  return Math.ceil(PEN.measureText(text).width);
}

/** @type {(text: string, font: string, width: number) => string} */
export function fitted(text, font, width) {
  if (widthOf(text, font) <= width) return text;
  const kept = [...text].slice(0, MOST_CHARACTERS);
  while (kept.length && widthOf(`${kept.join("")}…`, font) > width) kept.pop();
  return `${kept.join("")}…`;
}
