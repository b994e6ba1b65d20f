// Accepting, rejecting and naming a hit.

import { announceChange, memory, post } from "./api.js";
import { button, element, field, fill, form, note, quoted, submit } from "./dom.js";
import { draftChanges, isAccepted, setAccepted } from "./drafts.js";
import { startJob } from "./jobs.js";
import { notify, reporting } from "./notices.js";
import { failure, waiting } from "./panel.js";

// `kind` is the name that accepting teaches, and `query` the words that rejecting denies.
export function corrections(signal, hit, { kind, query }) {
  if (memory.isReadOnly || hit.label === "scene") return null;
  const keyed = (label) => ({ ariaLabel: `${label} #${hit.id}`, "data-key": `${label} ${hit.id}` });
  return element(
    "div.row.corrections",
    {},
    kind && acceptButton(signal, hit, kind, keyed("Accept")),
    query && button("Reject", () => reporting(() => reject(hit, query, kind)), keyed("Reject")),
    button("Name…", () => askForName(hit), keyed("Name")),
  );
}

function acceptButton(signal, hit, kind, properties) {
  const toggle = button("", () => setAccepted(kind, hit, !isAccepted(kind, hit)), properties);
  const update = () => {
    toggle.ariaPressed = isAccepted(kind, hit);
    toggle.textContent = isAccepted(kind, hit) ? "Accepted" : "Accept";
  };
  draftChanges.addEventListener("change", update, { signal });
  update();
  return toggle;
}

async function reject(hit, query, kind) {
  const lesson = await post("reject", { query, hit });
  if (kind) setAccepted(kind, hit, false);
  const undo = () => startJob("undo", { lesson: lesson.id });
  notify([`#${hit.id} is no `, quoted(lesson.name), "."], { undo });
  announceChange();
}

// `thing` is a hit's id or an entity's. Returns the entity's.
async function rename(thing, name) {
  const { entity } = await post("name", { thing, name });
  announceChange();
  return entity;
}

async function giveName(hit, name) {
  const entity = await rename(hit.id, name);
  // A hit that was only taken for another object has left it, and the old name is that one's.
  const earlier = entity === hit.entity ? hit.name : null;
  const subject = earlier ? ["In every picture, ", quoted(earlier)] : `#${hit.id}`;
  const outcome = name ? [" is now called ", quoted(name)] : " now has no name";
  notify([subject, outcome, "."], { undo: () => rename(entity, earlier) });
}

async function link(hit, name) {
  await post("link", { name, hit: hit.id });
  announceChange();
  const unlink = () => post("unlink", { hit: hit.id }).then(announceChange);
  // Splitting one hit off would not part two objects that each had several.
  notify([`#${hit.id} is `, quoted(name), "."], { undo: hit.entity ? undefined : unlink });
}

function askForName(hit) {
  const input = element("input", { value: hit.name ?? "", required: hit.name === null });
  const status = element("div");
  const attempt = async (action) => {
    if (!input.reportValidity()) return;
    controls.inert = true;
    fill(status, waiting("Looking for it in the other photos…"));
    try {
      await action(hit, input.value.trim() || null);
      dialog.close();
    } catch (fault) {
      controls.inert = false;
      fill(status, failure(fault.message));
      input.focus();
    }
  };
  const controls = form(
    () => attempt(giveName),
    field("Name", input),
    submit("Save"),
    button("Merge", () => attempt(link)),
    button("Cancel", () => dialog.close()),
  );
  const dialog = element(
    "dialog",
    { ariaLabel: "Name this object", onclose: () => dialog.remove() },
    element("h2", {}, `Name #${hit.id}`),
    note("A name such as “Anna’s mug” means this one object, in any picture."),
    note("If it already has that name in another picture, type the name and Merge."),
    hit.name && note("If this hit is not ", quoted(hit.name), ", search for that and reject it."),
    controls,
    status,
  );
  document.body.append(dialog);
  dialog.showModal();
}
