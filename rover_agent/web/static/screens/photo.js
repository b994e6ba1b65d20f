// A photo with its objects and text, on which boxes can be drawn for a lesson.

import { changes, get, memory } from "../api.js";
import { corrections } from "../corrections.js";
import {
  button,
  caveats,
  counted,
  element,
  field,
  fill,
  form,
  note,
  own,
  section,
  submit,
  sureness,
} from "../dom.js";
import { boxesIn, draftChanges, latestName, setBoxes } from "../drafts.js";
import { KEYS_HELP, pickBoxes } from "../drawing.js";
import { Figure, markOf } from "../figure.js";
import { takenFor } from "../hits.js";
import { panel } from "../panel.js";
import { choice, choices, textSection, titled } from "./contents.js";

const STORED_SIDE = 896;
const FULL_SIDE = 1600;

// The name whose boxes were being drawn when the user turned to a neighbouring file.
let carriedName = null;

export async function photo(signal, { source }, opened) {
  const figure = new Figure("The photo");
  figure.show(await get("picture", { source, side: STORED_SIDE }, signal));
  figure.draw("objects", []);
  figure.draw("text", []);
  figure.draw("chosen", opened.marks);
  const choose = (hit) => {
    figure.draw("chosen", [{ ...markOf(hit), tone: "chosen" }]);
    figure.element.scrollIntoView({ block: "nearest" });
  };
  const outlineLines = (lines) =>
    figure.draw(
      "text",
      lines.map(({ box }) => ({ box, tone: "text" })),
    );
  const objects = objectsPanel(signal, source, figure, choose);
  // What was chosen may just have been rejected.
  changes.addEventListener("change", () => figure.draw("chosen", []), { signal });
  return element(
    "div.viewer",
    {},
    element(
      "div.stage",
      {},
      figure.element,
      !memory.isReadOnly && teaching(signal, source, figure),
    ),
    element(
      "div.side",
      {},
      section("Objects", objects),
      textSection(signal, source, {
        onLoad: outlineLines,
        onChoose: choose,
        after: objects.firstLoad,
      }),
    ),
  );
}

function objectsPanel(signal, source, figure, choose) {
  const showsUnsure = element("input", { type: "checkbox", "data-key": "unsure too" });
  const row = (hit) => {
    const more = corrections(signal, hit, { kind: hit.label, query: hit.label });
    return choice(
      `object ${hit.id}`,
      titled([own(hit.label), takenFor(hit)], sureness(hit.sure)),
      () => choose(hit),
      more,
    );
  };
  const load = async (turn) => {
    const found = await get("objects", { source }, turn);
    // Only now, since a file that had changed has just been remembered afresh.
    figure.show(await get("picture", { source, side: FULL_SIDE }, turn));
    const sure = found.items.filter((hit) => hit.sure);
    const unsure = found.items.filter((hit) => !hit.sure);
    const unsureList = choices(unsure.map(row));
    showsUnsure.onchange = () => {
      unsureList.hidden = !showsUnsure.checked;
      figure.draw(
        "objects",
        (showsUnsure.checked ? found.items : sure).map((hit) => markOf(hit)),
      );
    };
    showsUnsure.onchange();
    return [
      caveats(found.caveats),
      sure.length ? choices(sure.map(row)) : note("No object is sure."),
      unsure.length > 0 &&
        element("label.toggle", {}, showsUnsure, ` Show ${unsure.length} unsure`),
      unsureList,
      note("“Sure” is judged within this photo. A search of many photos asks for more."),
    ];
  };
  return panel(signal, load, "Looking…");
}

function teaching(signal, source, figure) {
  const holder = element("div.tools");
  const input = element("input", { required: true, value: latestName(), placeholder: "helmet" });
  const begin = () =>
    input.value.trim() && drawBoxes(signal, source, figure, input.value.trim(), holder, offer);
  const offer = () => {
    const drawing = submit("Draw boxes");
    drawing.dataset.key = "drawing";
    fill(holder, form(begin, field("Teach a kind of thing", input), drawing));
  };
  offer();
  if (carriedName) {
    input.value = carriedName;
    carriedName = null;
    // The figure can take the keyboard only once it is on the page.
    requestAnimationFrame(begin);
  }
  return holder;
}

function drawBoxes(signal, source, figure, name, holder, onEnd) {
  const ending = new AbortController();
  const status = element("p", { role: "status" });
  const drawn = () => boxesIn(name, source);
  const none = button("None in this photo", () => setBoxes(name, source, []));
  const update = () => {
    const boxes = drawn();
    none.disabled = boxes?.length > 0;
    figure.draw(
      "drawn",
      (boxes ?? []).map((box) => ({ box, tone: "drawn" })),
    );
    const state =
      boxes?.length === 0 ? "this photo shows none" : counted(boxes?.length ?? 0, "box", "boxes");
    fill(status, element("strong", {}, own(name)), `: ${state}`);
  };
  const takeBack = () =>
    setBoxes(name, source, drawn()?.length > 1 ? drawn().slice(0, -1) : undefined);
  const finish = () => {
    stopPicking();
    ending.abort();
    figure.draw("drawn", []);
    onEnd();
    holder.querySelector("button").focus();
  };
  fill(
    holder,
    status,
    element(
      "div.row",
      {},
      button("Take back", takeBack),
      none,
      button("Done", finish, { "data-key": "drawing" }),
    ),
    note("Drag a box around each one. Five photos teach far better than one. ", KEYS_HELP),
  );
  const onBox = (box) => setBoxes(name, source, [...(drawn() ?? []), box]);
  const stopPicking = pickBoxes(figure, { onBox, onBack: takeBack, onEscape: finish });
  const whileDrawing = { signal: AbortSignal.any([signal, ending.signal]) };
  const carryOn = ({ target }) => {
    if (target.closest(".neighbours a")) carriedName = name;
  };
  document.addEventListener("click", carryOn, whileDrawing);
  draftChanges.addEventListener("change", update, whileDrawing);
  update();
}
