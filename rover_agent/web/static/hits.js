// A hit as a card: its picture with the box, and a link that opens it.

import { address, clock, element, fileName, note, own, quoted, sureness } from "./dom.js";
import { markOf, thumbnail } from "./figure.js";

export function hitAddress(hit, tag = `#${hit.id}`) {
  const { source, time, box } = hit;
  return address("source", { source, time, box: box.join(), tag });
}

export function placeOf(hit) {
  return [own(fileName(hit.source)), hit.time !== null && ` at ${clock(hit.time)}`];
}

// A given name may rest on a guess, which `sure` says nothing of.
export function takenFor(hit) {
  return hit.name && note("Taken for ", quoted(hit.name));
}

// `rejected` has the names that the user denied, by the hit's id.
export function denials(hit, rejected) {
  return (rejected[hit.id] ?? []).map((name) => note("You said that it is no ", quoted(name)));
}

// `name` is what the hit was found as. Its own label is only a likeness, which `sure` is not about.
// A hit that no search has `judged` is neither sure nor unsure.
export function hitCard(signal, hit, options = {}, ...details) {
  const { name = hit.text, anchors = [], judged = true } = options;
  const tag = name ?? `#${hit.id}`;
  const mark = judged ? markOf(hit, tag) : { box: hit.box, tone: "plain", tag };
  const marks = [...anchors.map((one) => ({ box: one.box, tone: "anchor" })), mark];
  const picture = thumbnail(signal, { source: hit.source, time: hit.time, description: "", marks });
  const caption = element("span.caption", { title: hit.source }, placeOf(hit));
  const link = {
    href: hitAddress(hit, judged && !hit.sure ? `${tag} (unsure)` : tag),
    "data-key": `open ${hit.id}`,
  };
  const heading = element(
    "h3.row",
    {},
    element("span.grow", {}, own(tag), name && element("span.note", {}, ` #${hit.id}`)),
    judged && sureness(hit.sure),
  );
  return element(
    "li.card",
    { "data-hit": hit.id },
    element("a", link, picture, caption),
    element(
      "div.body",
      {},
      heading,
      !name && note("Looks most like: ", own(hit.label)),
      takenFor(hit),
      details,
    ),
  );
}

export function cards(items) {
  return element("ul.cards", {}, items);
}

// Bring a card into view, and give it the keyboard.
export function reveal(card) {
  card?.scrollIntoView({ block: "center" });
  card?.querySelector("a").focus({ preventScroll: true, focusVisible: true });
}
