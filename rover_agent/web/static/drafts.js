// Examples that wait to be taught. Learning takes a while, so they are gathered for one lesson.

import { button, counted, element, fill, quoted } from "./dom.js";
import { endings, isUnderWay, startJob } from "./jobs.js";
import { notify, reporting } from "./notices.js";

const STORAGE_KEY = `drafts ${location.pathname}`;

// Each has a `name`, accepted `hits`, and `photos` with their drawn boxes. One that is being
// taught has a `job`, and is kept in case that fails.
let drafts = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]");

export const draftChanges = new EventTarget();

function save() {
  drafts = drafts.filter((draft) => draft.hits.length || draft.photos.length);
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(drafts));
  const open = drafts.filter((draft) => !draft.job);
  fill(document.getElementById("drafts"), open.map(draftRow));
  draftChanges.dispatchEvent(new Event("change"));
}

function existing(name) {
  return drafts.find((draft) => !draft.job && draft.name.toLowerCase() === name.toLowerCase());
}

function draftOf(name) {
  if (!existing(name)) drafts.push({ name, hits: [], photos: [], isFullyMarked: false });
  return existing(name);
}

export function latestName() {
  return drafts.at(-1)?.name ?? "";
}

export function isAccepted(name, hit) {
  return Boolean(existing(name)?.hits.some((one) => one.id === hit.id));
}

export function setAccepted(name, hit, accepted) {
  const draft = draftOf(name);
  draft.hits = draft.hits.filter((one) => one.id !== hit.id);
  if (accepted) draft.hits.push(hit);
  save();
}

// Undefined if the photo is not among the examples.
export function boxesIn(name, source) {
  return existing(name)?.photos.find((photo) => photo.source === source)?.boxes;
}

// No boxes say that the photo shows none, and undefined takes it out.
export function setBoxes(name, source, boxes) {
  const draft = draftOf(name);
  draft.photos = draft.photos.filter((photo) => photo.source !== source);
  if (boxes) draft.photos.push({ source, boxes });
  save();
}

function discard(draft) {
  drafts = drafts.filter((one) => one !== draft);
  save();
}

function discardWithUndo(draft) {
  discard(draft);
  notify(["The examples of ", quoted(draft.name), " are discarded."], {
    undo: () => reopen(draft),
  });
}

function reopen(draft) {
  drafts = drafts.filter((one) => one !== draft);
  const newer = existing(draft.name);
  delete draft.job;
  if (newer) absorb(draft, newer);
  drafts.push(draft);
  save();
}

function isOfPhotos(draft) {
  return draft.hits.every((hit) => hit.time === null);
}

async function teach(draft, control) {
  control.disabled = true;
  const job = await startJob("teach", {
    name: draft.name,
    hits: draft.hits,
    boxes: Object.fromEntries(draft.photos.map(({ source, boxes }) => [source, boxes])),
    fully_marked: draft.isFullyMarked && isOfPhotos(draft),
  }).finally(() => (control.disabled = false));
  draft.job = job.id;
  save();
}

function draftRow(draft) {
  const examples = draft.hits.length + draft.photos.flatMap((photo) => photo.boxes).length;
  const sources = new Set([...draft.hits, ...draft.photos].map((one) => one.source));
  const summary = `: ${counted(examples, "example")} from ${counted(sources.size, "file")}`;
  const tick = element("input", { type: "checkbox", checked: draft.isFullyMarked });
  tick.dataset.key = `fully ${draft.name}`;
  tick.onchange = () => {
    draft.isFullyMarked = tick.checked;
    save();
  };
  return element(
    "div.row.draft",
    {},
    element("div.grow", {}, element("strong", {}, quoted(draft.name)), summary),
    isOfPhotos(draft) && element("label", {}, tick, " Every one in these photos is marked"),
    button("Teach", ({ target }) => reporting(() => teach(draft, target)), {
      className: "primary",
    }),
    button("Discard", () => discardWithUndo(draft)),
  );
}

function absorb(draft, newer) {
  const added = newer.hits.filter((hit) => !draft.hits.some((one) => one.id === hit.id));
  draft.hits.push(...added);
  for (const photo of newer.photos) {
    const same = draft.photos.find((one) => one.source === photo.source);
    if (same) same.boxes.push(...photo.boxes);
    else draft.photos.push(photo);
  }
  draft.isFullyMarked &&= newer.isFullyMarked;
  drafts = drafts.filter((one) => one !== newer);
}

// Only a lesson that was learned uses its examples up.
function settle(job) {
  const draft = drafts.find((one) => one.job === job.id);
  if (!draft) return;
  if (job.state === "done") discard(draft);
  else reopen(draft);
}

export function startDrafts(jobs) {
  endings.addEventListener("end", (event) => settle(event.detail));
  jobs.filter((job) => !isUnderWay(job)).forEach(settle);
  save();
}
