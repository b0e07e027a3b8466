// All text enters the page through here or `textContent`, and so stays text.

/** How weir spells out a character that a reader would not see. An escaped backslash is matched to be skipped. */
const ESCAPE = /(\\\\|\\u\{[\da-f]+\}|\\u[\da-f]{4})/;
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };

export function byId(id) {
  return document.getElementById(id);
}

/** An element from `tag.class.class`, its attributes and its children. Children that are not there are left out. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

export function button(selector, label, onClick) {
  const element = el(selector, { type: "button" }, label);
  // The second half of a double click may land on a button that has only just moved there.
  element.addEventListener("click", ({ detail }) => detail <= 1 && onClick());
  return element;
}

/** Someone else's text, with its spelled-out characters marked. */
export function marked(text) {
  return text.split(ESCAPE).map((part, index) =>
    index % 2 === 1 && part !== "\\\\" ? el("span.unseen", { title: "An invisible character" }, part) : part
  );
}

export function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function time(when) {
  const date = new Date(when);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  const text = date.toLocaleString(undefined, { ...day, ...CLOCK });
  return el("time", { title: date.toString() }, text);
}
