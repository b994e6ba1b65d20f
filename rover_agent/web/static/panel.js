// A part of a screen that loads its content, and says so if it is waiting or has failed.

import { changes } from "./api.js";
import { button, element, fill } from "./dom.js";

export function failure(message, retry) {
  const again = retry && button("Try again", retry);
  return element("div.failure", { role: "alert" }, element("p", {}, message), again);
}

export function waiting(words) {
  return element("p.waiting", { role: "status" }, words);
}

// `load` gives the content. It is called again when the memory changes, until `signal` aborts.
// It takes a signal that also aborts when a newer call begins.
export function panel(signal, load, waitingWords = "Loading…", { followsChanges = true } = {}) {
  const holder = element("div.panel", {}, waitingWords && waiting(waitingWords));
  let latest;
  holder.reload = async () => {
    latest?.abort();
    latest = new AbortController();
    const turn = AbortSignal.any([signal, latest.signal]);
    holder.ariaBusy = "true";
    const content = await load(turn).catch((fault) => failure(fault.message, holder.reload));
    if (turn.aborted) return;
    fill(holder, content);
    holder.ariaBusy = "false";
  };
  if (followsChanges) changes.addEventListener("change", holder.reload, { signal });
  holder.firstLoad = holder.reload();
  return holder;
}

// Buttons for the pages of a list. `page` has the list's `total` and a page's `size`.
export function pager(page, start, turnTo) {
  if (start === 0 && page.total <= page.size) return null;
  const end = Math.min(start + page.size, page.total);
  const last = Math.max(0, Math.ceil(page.total / page.size) - 1) * page.size;
  const turner = (label, to, disabled) =>
    button(label, () => turnTo(to), { disabled, "data-key": label });
  const [from, to, total] = [start + 1, end, page.total].map((one) => one.toLocaleString("en"));
  return element(
    "nav.row.pager",
    { ariaLabel: "Pages" },
    turner("First", 0, start === 0),
    turner("Previous", Math.min(last, Math.max(0, start - page.size)), start === 0),
    element("span", {}, start < end ? `${from}–${to} of ${total}` : `${total} in all`),
    turner("Next", end, end >= page.total),
    turner("Last", last, end >= page.total),
  );
}

// A panel for a list with pages. `load` takes the start and a signal, and `show` what that has given.
export function pagedPanel(signal, load, show, waitingWords) {
  let start = 0;
  const turnTo = (to) => {
    start = to;
    holder.reload();
  };
  const content = async (turn) => {
    const page = await load(start, turn);
    return [show(page), pager(page, start, turnTo)];
  };
  const holder = panel(signal, content, waitingWords);
  return holder;
}
