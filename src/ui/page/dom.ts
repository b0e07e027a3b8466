// All text enters the page through here or `textContent`, and so stays text.

/** How weir spells out a character that a reader would not see, in text. */
const SPELT_OUT = /(\\u\{[\da-f]+\})/;
/** The same in JSON too, where an escaped backslash is matched to be skipped. */
const ESCAPE = /(\\\\(?!u\{)|\\u\{[\da-f]+\}|\\u[\da-f]{4})/;
/** A tab and a carriage return, which honest files are full of. */
const ORDINARY = /^\\u\{[9d]\}$/;
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const;

/** What is not there is left out. */
export type Child = Node | string | false | null | undefined | Child[];

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

type Tags = HTMLElementTagNameMap;

/** An element from `tag.class.class`, its attributes and its children. */
export function el<Tag extends keyof Tags>(
  selector: Tag | `${Tag}.${string}`,
  attributes: Record<string, string | number> = {},
  ...children: Child[]
): Tags[Tag] {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag as Tag);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, children);
  return element;
}

function nodesOf(child: Child): (Node | string)[] {
  return Array.isArray(child) ? child.flatMap(nodesOf) : child ? [child] : [];
}

export function fill(element: Element, ...children: Child[]): void {
  const fragment = new DocumentFragment();
  for (const node of nodesOf(children)) fragment.append(node);
  element.replaceChildren(fragment);
}

const keys = new WeakMap<Element, string>();

/**
 * Makes `parts` the children of `parent`. One whose state is as before is neither drawn again nor moved, so it keeps
 * its focus, its selection and its place on the screen.
 */
export function keepDrawn(parent: Element, parts: (readonly [state: unknown, render: () => HTMLElement])[]): void {
  const old = [...parent.children];
  const focusedAt = old.findIndex((child) => child.contains(document.activeElement));
  const byKey = new Map(old.map((child) => [keys.get(child), child]));
  const children = parts.map(([state, render]) => {
    const key = JSON.stringify(state);
    const child = byKey.get(key) ?? render();
    keys.set(child, key);
    return child;
  });
  for (const child of new Set(old).difference(new Set(children))) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  const heir = children[focusedAt];
  if (!(heir instanceof HTMLElement) || old[focusedAt].isConnected) return;
  heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

export interface ButtonState {
  disabled?: boolean;
  /** Its request is under way. */
  busy?: boolean;
  /** For a screen reader, where the label is not enough. */
  name?: string;
}

export function button(
  selector: "button" | `button.${string}`,
  label: string,
  onClick: () => unknown,
  { disabled = false, busy = false, name }: ButtonState = {},
): HTMLButtonElement {
  const element = el(selector, { type: "button" }, label);
  Object.assign(element, { disabled: disabled || busy, ariaBusy: busy ? "true" : null, ariaLabel: name });
  // The second half of a double click may land on a button that has only just moved there.
  element.addEventListener("click", ({ detail }) => detail <= 1 && onClick());
  return element;
}

/** Someone else's text, with its spelled-out characters marked. */
export function marked(text: string, pattern = ESCAPE): Child {
  return text.split(pattern).map((part, index) => {
    if (index % 2 === 0 || part === "\\\\") return part;
    return el(ORDINARY.test(part) ? "span.unseen.ordinary" : "span.unseen", { title: "An invisible character" }, part);
  });
}

/** Like {@link marked}, for what is known not to be JSON. */
export function markedText(text: string): Child {
  return marked(text, SPELT_OUT);
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function time(when: number | string): HTMLElement {
  const date = new Date(when);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" } as const;
  const text = date.toLocaleString(undefined, { ...day, ...CLOCK });
  return el("time", { title: date.toString() }, text);
}
