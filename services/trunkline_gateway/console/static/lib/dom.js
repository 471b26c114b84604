// Building elements. A string is only ever text: nothing in the console parses markup.

// These would let a message reorder or hide what stands beside it, such as an amount.
const CONTROL = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** `h("a.card", { href, onclick }, ...children)`. A child may be a list, or false to leave out. */
export function h(spec, ...content) {
  return build((tag) => document.createElement(tag), spec, content);
}

export function svg(spec, ...content) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), spec, content);
}

export function fill(parent, ...children) {
  return redraw(parent, () => children);
}

/** Replaces the children, and keeps the focus on whatever has the same link or `data-key`. */
export function redraw(parent, draw) {
  const keyOf = (element) => element.dataset.key ?? element.getAttribute("href");
  const key = parent.contains(document.activeElement) && keyOf(document.activeElement);
  parent.replaceChildren(...nodes([draw()]));
  if (key) {
    const candidates = [...parent.querySelectorAll("[data-key], [href]")];
    candidates.find((each) => keyOf(each) === key)?.focus({ preventScroll: true });
  }
  return parent;
}

function build(create, spec, content) {
  const [tag, ...classes] = spec.split(".");
  const element = create(tag);
  const { style = {}, ...attributes } = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  if (classes.length) element.classList.add(...classes);
  element.append(...nodes(content));
  return element;
}

function nodes(children) {
  const spelt = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : String(child).replace(CONTROL, spelt)));
}
