// One photo or recording.

import { get } from "../api.js";
import { element, fileName, note, own } from "../dom.js";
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
  return { title: fileName(values.source ?? ""), content };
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
