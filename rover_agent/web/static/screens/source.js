// One photo or recording.

import { get } from "../api.js";
import { address, element, fileName, note, own } from "../dom.js";
import { panel } from "../panel.js";
import { photo } from "./photo.js";
import { recording } from "./recording.js";

export function source(signal, values) {
  const load = async () => {
    const listed = await get("source", { source: values.source }, signal);
    const view = listed.kind === "image" ? photo : recording;
    return [facts(listed), await view(signal, listed, openedHit(values))];
  };
  // Its parts follow changes by themselves, so that a drawing or a moment is not lost.
  const content = panel(signal, load, "Loading…", { followsChanges: false });
  return { title: fileName(values.source ?? ""), content: [neighbours(signal, values), content] };
}

// Links to the files beside it in the library, if it was opened from there.
function neighbours(signal, { containing, at }) {
  if (at === undefined) return null;
  const place = Number(at);
  const start = Math.max(0, place - 1);
  const load = async () => {
    const { items } = await get("sources", { containing, start, k: 3 }, signal);
    const link = (label, to) => {
      const source = items[to - start]?.source;
      return (
        source && element("a", { href: address("source", { source, containing, at: to }) }, label)
      );
    };
    return element(
      "nav.row.neighbours",
      { ariaLabel: "Files" },
      link("Previous file", place - 1),
      link("Next file", place + 1),
    );
  };
  return panel(signal, load, "");
}

// The hit that led here, as a mark with its time.
function openedHit({ box, tag, time }) {
  const marks = box ? [{ box: box.split(",").map(Number), tone: "chosen", tag }] : [];
  return { marks, time: Number(time ?? 0) };
}

function facts(listed) {
  const metadata = Object.entries(listed.metadata).map(
    ([key, value]) => `${key}: ${JSON.stringify(value)}`,
  );
  const parts = [
    listed.source,
    new Date(listed.seen_at).toLocaleString(),
    ...metadata,
    ...(listed.complete ? [] : ["not remembered to its end"]),
  ];
  return note(parts.map((part) => element("span.fact", {}, own(part))));
}
