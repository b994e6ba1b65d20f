// The lists beside a picture: its objects and its text.

import { get } from "../api.js";
import { button, caveats, clock, element, note, own, section, sureness } from "../dom.js";
import { pagedPanel } from "../panel.js";

// A row that shows its thing when it is chosen, and only then offers `more`.
export function choice(key, words, onChoose, more = null) {
  const choose = () => {
    for (const other of document.querySelectorAll(".choice.open")) other.classList.remove("open");
    row.classList.add("open");
    onChoose();
  };
  const chooser = button(words, choose, { className: "row", "data-key": key });
  const row = element("li.choice", {}, chooser, more);
  return row;
}

export function choices(rows) {
  return element("ul.choices", {}, rows);
}

export function titled(words, ...after) {
  return [element("span.grow", {}, words), after];
}

// `onLoad` gets the lines of each page, and `onChoose` the one that is chosen.
// Reading waits for the promise `after`.
export function textSection(signal, source, { onLoad, onChoose, after }) {
  const row = (line) => {
    const when = line.time !== null && element("span.note", {}, clock(line.time));
    const words = titled(own(line.text), when, sureness(line.sure));
    return choice(`line ${line.id}`, words, () => onChoose(line));
  };
  const show = (page) => {
    onLoad?.(page.items);
    const nothing = !page.total && !page.caveats.length && note("No text was found.");
    return [caveats(page.caveats), nothing, choices(page.items.map(row))];
  };
  const load = async (start, turn) => {
    await after;
    return get("text", { source, start }, turn);
  };
  return section("Text", pagedPanel(signal, load, show, "Reading…"));
}
