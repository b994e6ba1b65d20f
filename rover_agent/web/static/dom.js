// Building elements. A string always becomes a text node, so nothing is ever read as HTML.

import { queryString } from "./api.js";

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

// `kind` is a tag with classes, as in "p.note". A property such as `onclick` takes a function.
export function element(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name in made) made[name] = value;
    else made.setAttribute(name, value);
  }
  made.append(...present(children));
  return made;
}

// Replace the children. Someone at the keyboard keeps their place, or else comes to the parent.
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = parent !== focused && parent.contains(focused);
  parent.replaceChildren(...present(children));
  if (!hadFocus) return;
  const key = focused.dataset.key;
  const successor = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  parent.tabIndex = -1;
  (successor || parent).focus({ preventScroll: true });
}

export function button(label, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, label);
}

export function submit(label) {
  return element("button.primary", { type: "submit" }, label);
}

export function form(onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return element("form.row", { onsubmit }, children);
}

export function field(label, input) {
  return element("label.field", {}, element("span", {}, label), input);
}

export function note(...words) {
  return element("p.note", {}, words);
}

export function caveats(sentences) {
  return sentences.map((sentence) => element("p.caveat", {}, sentence));
}

export function badge(words, tone = "plain") {
  return element(`span.badge.${tone}`, {}, words);
}

export function sureness(isSure) {
  return isSure ? badge("sure", "sure") : badge("unsure", "unsure");
}

// A user's own words, whose direction of writing must not turn the sentence around them.
export function own(words) {
  return element("bdi", {}, words);
}

export function quoted(words) {
  return ["“", own(words), "”"];
}

export function section(heading, ...children) {
  return element("section", {}, element("h2", {}, heading), children);
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

export function fileName(source) {
  return source.split(/\/|\\(?!udc)/).at(-1) || source;
}

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const withinMinute = ((tenths % 600) / 10).toFixed(1);
  return `${Math.floor(tenths / 600)}:${withinMinute.padStart(4, "0")}`;
}

export function address(screen, values = {}) {
  return `#${screen}?${queryString(values)}`;
}

// Go to an address, or show it afresh if it is the present one.
export function go(screen, values) {
  const before = location.hash;
  location.hash = address(screen, values);
  if (location.hash === before) dispatchEvent(new Event("hashchange"));
}
