// A video or a stream, with its tracks, text and zones.

import { get } from "../api.js";
import { corrections } from "../corrections.js";
import { clock, element, note, own, section } from "../dom.js";
import { denials, takenFor } from "../hits.js";
import { pagedPanel } from "../panel.js";
import { choice, choices, textSection, titled } from "./contents.js";
import { Player } from "./player.js";
import { zoneTools } from "./zones.js";

export async function recording(signal, listed, opened) {
  const player = new Player(signal, listed);
  await player.seek(opened.time, opened.marks);
  const choose = (hit) => {
    player.seek(hit.time, [{ box: hit.box, tone: "chosen", tag: hit.text ?? hit.label }]);
    player.figure.element.scrollIntoView({ block: "nearest" });
  };
  const zones = zoneTools(signal, listed.source, player, choose);
  return element(
    "div.viewer",
    {},
    element("div.stage", {}, player.element, zones.drawing),
    element(
      "div.side",
      {},
      zones.section,
      tracksSection(signal, listed.source, choose),
      textSection(signal, listed.source, { onChoose: choose }),
    ),
  );
}

function tracksSection(signal, source, choose) {
  const row = ({ evidence: hit, start, end }, rejected) => {
    const span = element("span.note", {}, `${clock(start)}–${clock(end)}`);
    const more = corrections(signal, hit, { kind: hit.label, query: hit.label });
    return choice(
      `track ${hit.id}`,
      titled([own(hit.label), ` #${hit.id}`, takenFor(hit), denials(hit, rejected)], span),
      () => choose(hit),
      more,
    );
  };
  const show = ({ total, items, rejected }) =>
    total ? choices(items.map((item) => row(item, rejected))) : note("Nothing was tracked.");
  const load = (start) => get("appearances", { source, start }, signal);
  return section("Objects", pagedPanel(signal, load, show));
}
