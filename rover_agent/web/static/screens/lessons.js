// What was taught and rejected, and undoing it.

import { get, memory } from "../api.js";
import { address, button, counted, element, fileName, note, own, quoted } from "../dom.js";
import { hitAddress, placeOf } from "../hits.js";
import { startJob, trialInWords } from "../jobs.js";
import { reporting } from "../notices.js";
import { pagedPanel } from "../panel.js";

export function lessons(signal) {
  const show = (page) => {
    if (page.total) return element("ul.rows", {}, page.items.map(lessonRow));
    const help =
      "Nothing has been taught. Accept or reject hits of a search, or draw boxes on a photo.";
    return element("p.empty", {}, help);
  };
  const load = (start) => get("lessons", { start }, signal);
  return { title: "Lessons", content: pagedPanel(signal, load, show) };
}

function lessonRow(lesson) {
  const start = (label, name, body) =>
    !memory.isReadOnly &&
    button(label, () => reporting(() => startJob(name, body)), {
      ariaLabel: `${label}, lesson ${lesson.id}`,
    });
  const undoing = start("Undo", "undo", { lesson: lesson.id });
  const finding = element(
    "a",
    { href: address("search", { words: lesson.name }) },
    quoted(lesson.name),
  );
  const when = `Lesson ${lesson.id}, ${new Date(lesson.made_at).toLocaleString()}`;
  return element(
    "li.row",
    {},
    element(
      "div.grow",
      {},
      lesson.evidence ? rejected(lesson, finding) : taught(lesson, finding),
      note(when),
    ),
    lesson.remaining > 0 && start("Examine more", "teach", { name: lesson.name }),
    lesson.evidence ? undoing : undoing && askedTwice(undoing),
  );
}

// Drawn boxes are lost with their lesson.
function askedTwice(control) {
  const act = control.onclick;
  control.onclick = () => {
    control.textContent = "Undo, and lose its boxes?";
    control.ariaLabel = null;
    control.onclick = act;
  };
  return control;
}

function rejected({ evidence: hit }, finding) {
  const place = element("a", { href: hitAddress(hit) }, `#${hit.id} in `, placeOf(hit));
  return element("p", {}, place, " is no ", finding, ".");
}

function taught(lesson, finding) {
  const files = lesson.sources.map((source, at) => [at > 0 && ", ", own(fileName(source))]);
  return [
    element(
      "p",
      {},
      finding,
      ` was taught from ${counted(lesson.boxes, "box", "boxes")} in `,
      files,
      ".",
    ),
    note("With all of this name’s lessons: ", trialInWords(lesson)),
  ];
}
