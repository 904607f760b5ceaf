// Building and updating elements. A string only ever becomes a text node, so nothing that a bolt says can be markup.

/** @typedef {Node | string | false | null} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** @type {(element: Element, attributes: Attributes, children: Child[]) => Element} */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * `kind` is a tag and its classes, as in `div.card.wide`.
 * @type {(kind: string, ...children: Child[]) => Element}
 */
export function html(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  return fill(document.createElement(tag), classes.length ? { class: classes.join(" ") } : {}, children);
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => Element} */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @type {(element: Element, attributes: Attributes) => Element} */
export const withAttributes = (element, attributes) => fill(element, attributes, []);

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(title: string, ...content: Child[]) => Element} */
export const card = (title, ...content) => withAttributes(html("section.card", html("h2", title), ...content), { "aria-label": title });

/** @type {(share: number) => Element} */
export function bar(share) {
  const size = { height: "100%", rx: 3 };
  const filled = svg("rect", { ...size, class: "filled", width: `${(100 * Math.min(share, 1)).toFixed(1)}%` });
  return svg("svg", { class: "bar", "aria-hidden": "true" }, svg("rect", { ...size, width: "100%" }), filled);
}

/**
 * Gives `parent` these children, changing only what differs, so that selections and scrolling last.
 * One with a `data-key` stays itself when others come before it.
 * @type {(parent: Element, children: Child[]) => void}
 */
export function show(parent, children) {
  const wanted = [...fill(document.createElement("div"), {}, children).childNodes];
  wanted.forEach((node, index) => {
    const key = keyOf(node);
    if (key && keyOf(parent.childNodes[index]) !== key) {
      const same = [...parent.childNodes].slice(index).find((other) => keyOf(other) === key);
      parent.insertBefore(same ?? node.cloneNode(), parent.childNodes[index] ?? null);
    }
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof Element && node instanceof Element) update(old, node);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @type {(node: Node | undefined) => string | null} */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/** @type {(old: Element, fresh: Element) => void} */
function update(old, fresh) {
  for (const name of old.getAttributeNames()) {
    // What the reader has opened stays open.
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  show(old, [...fresh.childNodes]);
}
