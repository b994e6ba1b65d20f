// Drawing lines and areas on a recording, and listing what happened at them.

import { announceChange, get, memory, post } from "../api.js";
import {
  button,
  caveats,
  clock,
  counted,
  element,
  field,
  fill,
  form,
  note,
  own,
  quoted,
  section,
  submit,
  sureness,
} from "../dom.js";
import { KEYS_HELP, pickCorners } from "../drawing.js";
import { denials, takenFor } from "../hits.js";
import { notify, reporting } from "../notices.js";
import { pagedPanel, panel } from "../panel.js";
import { choice, choices, titled } from "./contents.js";

// Returns the `drawing` tools, and the `section` that lists the zones and the chosen one's events.
export function zoneTools(signal, source, player, choose) {
  let zones = [];
  let chosenName = null;
  const query = element("input", {
    type: "search",
    placeholder: "anything",
    "data-key": "events of",
  });

  // No points remove it. Undoing puts back what had that name.
  const keep = async (name, points) => {
    const before = zones.find((zone) => zone.name.toLowerCase() === name.toLowerCase());
    const kept = await post("zone", { source, name, points });
    chosenName = kept.name;
    let outcome = before ? " has changed." : " is kept.";
    if (!points) outcome = " is removed.";
    notify(["The zone ", quoted(kept.name), outcome], {
      undo: () => keep(name, before?.points ?? null),
    });
    announceChange();
  };

  const load = async (turn) => {
    zones = (await get("zones", { source }, turn)).items;
    player.figure.draw(
      "zones",
      zones.map(({ name, points }) => ({ points, tone: "zone", tag: name })),
    );
    if (!zones.length) return note("None yet. A line counts crossings, and an area visits.");
    const { name } = zones.find((zone) => zone.name === chosenName) ?? zones[0];
    const picker = element(
      "select",
      { "data-key": "zone" },
      zones.map((zone) => element("option", { value: zone.name }, zone.name)),
    );
    picker.value = name;
    picker.onchange = () => {
      chosenName = picker.value;
      holder.reload();
    };
    const removing =
      !memory.isReadOnly && button("Remove", () => reporting(() => keep(name, null)));
    return [
      element("div.row", {}, field("Zone", picker), removing),
      form(
        holder.reload,
        field("Events of", query),
        element("button", { "data-key": "list" }, "List"),
      ),
      events(turn, { source, zone: name, query: query.value.trim() }, choose),
    ];
  };
  const holder = panel(signal, load);
  return {
    section: section("Zones", holder),
    drawing: !memory.isReadOnly && drawingTools(player, keep),
  };
}

function events(signal, asked, choose) {
  const row = (event, at, rejected) => {
    // Without a query, `sure` is about the deed alone.
    const { id, label } = event.evidence;
    const likeness = !asked.query && note("Looks most like: ", own(label));
    const words = [
      own(asked.query),
      ` #${id} `,
      own(event.deed),
      likeness,
      takenFor(event.evidence),
      denials(event.evidence, rejected),
    ];
    const when = element("span.note", {}, clock(event.time));
    return choice(`event ${at}`, titled(words, when, sureness(event.sure)), () =>
      choose(event.evidence),
    );
  };
  const show = (page) => [
    caveats(page.caveats),
    page.total ? note(tally(page)) : note("No event was seen there."),
    choices(page.items.map((event, at) => row(event, at, page.rejected))),
  ];
  return pagedPanel(signal, (start) => get("events", { ...asked, start }, signal), show);
}

function tally({ total, counts }) {
  const parts = counts.map(({ words, all, sure }) => `${all} ${words} (${sure} sure)`);
  return `${counted(total, "event")}: ${parts.join(", ")}`;
}

function drawingTools(player, keep) {
  const holder = element("div.tools");
  const offer = () => fill(holder, button("Draw a zone", begin, { "data-key": "drawing" }));
  const begin = () => {
    player.pause();
    const points = [];
    const name = element("input", { required: true, placeholder: "gate" });
    const status = element("p", { role: "status" });
    const update = () => {
      player.figure.draw("drawn", points.length ? [{ points, tone: "drawn" }] : []);
      const shape = points.length === 2 ? "A line" : `An area with ${points.length} corners`;
      fill(status, points.length < 2 ? "Click two points for a line, or more for an area." : shape);
    };
    const onCorner = (point) => {
      if (String(point) !== String(points.at(-1))) points.push(point);
      update();
    };
    const takeBack = () => {
      points.pop();
      update();
    };
    const finish = () => {
      stopPicking();
      player.figure.draw("drawn", []);
      offer();
    };
    const save = async () => {
      if (points.length < 2)
        throw new Error("A zone needs at least two points. Click them on the picture.");
      await keep(name.value.trim(), points);
      finish();
    };
    fill(
      holder,
      status,
      form(
        () => reporting(save),
        field("Zone name", name),
        submit("Save"),
        button("Take back", takeBack),
        button("Cancel", finish),
      ),
      note("Draw on the ground: a thing is where the bottom of its box is. ", KEYS_HELP),
    );
    const stopPicking = pickCorners(player.figure, {
      onCorner,
      onDrag: (...ends) => ends.forEach(onCorner),
      onBack: takeBack,
    });
    update();
  };
  offer();
  return holder;
}
