// The remembered photos and videos, a page at a time, and adding more.

import { get, memory } from "../api.js";
import {
  address,
  clock,
  counted,
  element,
  field,
  fileName,
  form,
  go,
  note,
  own,
  quoted,
  submit,
} from "../dom.js";
import { thumbnail } from "../figure.js";
import { startJob } from "../jobs.js";
import { reporting } from "../notices.js";
import { pager, panel } from "../panel.js";

export function library(signal, values) {
  const containing = values.containing ?? "";
  const start = Number(values.start ?? 0);
  const load = async () => {
    const page = await get("sources", { containing, start }, signal);
    if (!page.total) return empty(containing);
    const turnTo = (to) => go("library", { containing, start: to });
    return [
      pager(page, start, turnTo) ?? note(counted(page.total, "file")),
      element(
        "ul.cards.small",
        {},
        page.items.map((one, at) => sourceCard(signal, one, { containing, at: start + at })),
      ),
    ];
  };
  const forms = element("div.forms", {}, !memory.isReadOnly && adding(), filtering(containing));
  return { title: "Library", content: [forms, panel(signal, load)] };
}

function empty(containing) {
  if (containing)
    return element("p.empty", {}, "No file has ", quoted(containing), " in its path.");
  const remedy = memory.isReadOnly ? "" : " Add a folder of photos or videos above.";
  return element("p.empty", {}, `Nothing is remembered yet.${remedy}`);
}

function adding() {
  const path = element("input", { required: true, placeholder: "~/Pictures", spellcheck: false });
  const add = async () => {
    await startJob("add", { path: path.value });
    path.value = "";
  };
  return form(() => reporting(add), field("Folder or file to add", path), submit("Add"));
}

function filtering(containing) {
  const part = element("input", { type: "search", value: containing, "data-key": "filter" });
  const filter = () => go("library", { containing: part.value.trim() });
  return form(filter, field("Path contains", part), element("button", {}, "Filter"));
}

// `place` is where it stands in the list, so that its screen can lead to its neighbours.
function sourceCard(signal, listed, place) {
  const { source, seconds } = listed;
  const picture = thumbnail(signal, { source, description: "" });
  const length = seconds !== null && element("span.over", {}, `${listed.kind} ${clock(seconds)}`);
  const caption = element("span.caption", {}, own(fileName(source)));
  const link = { href: address("source", { source, ...place }), title: source, "data-key": source };
  return element("li.card", {}, element("a", link, picture, length, caption));
}
