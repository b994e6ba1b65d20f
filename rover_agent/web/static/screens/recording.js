// A video or a stream, with its tracks, text and zones.

import { get } from "../api.js";
import { corrections } from "../corrections.js";
import { clock, element, note, own, section } from "../dom.js";
import { takenFor } from "../hits.js";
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
  const row = ({ evidence: hit, start, end }) => {
    const span = element("span.note", {}, `${clock(start)}–${clock(end)}`);
    const more = corrections(signal, hit, { kind: hit.label, query: hit.label });
    return choice(
      `track ${hit.id}`,
      titled([own(hit.label), ` #${hit.id}`, takenFor(hit)], span),
      () => choose(hit),
      more,
    );
  };
  const show = (page) => (page.total ? choices(page.items.map(row)) : note("Nothing was tracked."));
  const load = (start) => get("appearances", { source, start }, signal);
  return section("Objects", pagedPanel(signal, load, show));
}
