// Finding things and text, with the reasons for each hit, and asking questions.

import { get } from "../api.js";
import { corrections } from "../corrections.js";
import {
  address,
  badge,
  button,
  caveats,
  element,
  field,
  form,
  go,
  note,
  own,
  quoted,
  section,
  submit,
  sureness,
} from "../dom.js";
import { cards, hitCard, reveal } from "../hits.js";
import { panel } from "../panel.js";

const MODES = new Map([
  ["things", { label: "Things", example: "red mug left of the laptop" }],
  ["text", { label: "Printed text", example: "AB 123 CD" }],
  ["question", { label: "A question", example: "How many chairs are there?" }],
]);
const FIRST_HITS = 12;
const MOST_HITS = 384;
const OUTCOMES = { sure: "holds", unsure: "unsure", unchecked: "not checked" };

export function search(signal, values) {
  const mode = MODES.has(values.mode) ? values.mode : "things";
  const words = values.words ?? "";
  const k = Number(values.k ?? FIRST_HITS);
  return { title: "Search", content: [searchForm(mode, words), results(signal, mode, words, k)] };
}

function searchForm(mode, words) {
  const input = element("input", { type: "search", value: words, required: true, autofocus: true });
  const options = [...MODES].map(([value, { label }]) => element("option", { value }, label));
  const choice = element("select", {}, options);
  choice.value = mode;
  choice.onchange = () => (input.placeholder = MODES.get(choice.value).example);
  choice.onchange();
  const run = () => {
    const typed = input.value.trim();
    const isQuestion = choice.value === "things" && typed.endsWith("?");
    go("search", { mode: isQuestion ? "question" : choice.value, words: typed });
  };
  return form(run, field("Look for", choice), field("Words", input), submit("Search"));
}

function results(signal, mode, words, firstK) {
  if (!words) {
    const help =
      "Name a thing, with its colour or place if you like. Each part is checked, or the hit says that it was not.";
    return element("p.empty", {}, help);
  }
  if (mode === "question") {
    const load = async () => answered(signal, await get("ask", { question: words }, signal));
    const waitingWords = "Answering… An open question first loads a language model.";
    // A model may charge for each answer.
    return panel(signal, load, waitingWords, { followsChanges: false });
  }
  const asked = mode === "text" ? { text: words } : { query: words };
  let k = firstK;
  const showMore = () => {
    k *= 2;
    history.replaceState(null, "", address("search", { mode, words, k }));
    holder.reload();
  };
  const load = async () => {
    const found = await get("find", { ...asked, k }, signal);
    const content = [caveats(found.caveats), explained(signal, found, asked)];
    if (found.hits.length < k) return content;
    if (k >= MOST_HITS) return [content, note(`These are the best ${k}. There may be more.`)];
    return [
      note(`These are the best ${k}, and the headings count only them.`),
      content,
      button("Show more", showMore, { "data-key": "more" }),
    ];
  };
  const holder = panel(signal, load, "Searching…");
  return holder;
}

function explained(signal, found, asked) {
  if (!found.hits.length && !found.examples.length) return notSeen(signal, found, asked);
  const card = (one) => reasonedCard(signal, one, found.kind, asked.query);
  const group = (heading, isSure, otherwise) => {
    const hits = found.hits.filter(({ evidence }) => evidence.sure === isSure);
    const shown = hits.map(card);
    if (!hits.length) return otherwise && section(heading, note(otherwise));
    return section(`${heading} (${hits.length})`, cards(shown));
  };
  const examples =
    found.examples.length > 0 && section("Your examples", cards(found.examples.map(card)));
  if (!found.hits.length) return [note("Nothing is seen but your examples."), examples];
  return [group("Sure", true, "None of these is sure."), group("Unsure", false), examples];
}

function notSeen(signal, found, asked) {
  const verdict = found.caveats.length ? "Not seen so far: " : "Not seen: ";
  const misses = found.misses.map(({ evidence, seen }) =>
    hitCard(signal, evidence, { judged: false }, note(own(seen))),
  );
  const hint = asked.text
    ? "Small or slanted print can be missed."
    : "Small or dim things can be missed.";
  return [
    element("p.empty", {}, verdict, quoted(asked.query ?? asked.text), `. ${hint}`),
    misses.length > 0 && section("What came close", cards(misses)),
  ];
}

function reasonedCard(signal, reasons, kind, query) {
  const { evidence: hit, parts, is_line: isLine, is_example: isExample } = reasons;
  const name = isLine ? hit.text : (kind ?? parts[0].words);
  // An example is of its kind, but may lack the colour or the place that was asked for.
  const mayBeWrong = !isExample || parts.length > 1;
  const anchors = parts.flatMap((part) => part.anchors);
  return hitCard(
    signal,
    hit,
    { name, anchors },
    element("ul.parts", { ariaLabel: "Why" }, parts.map(partRow)),
    note(isExample ? "This is one of your examples." : `Score ${hit.score.toFixed(2)}`),
    !isLine && corrections(signal, hit, { kind: !isExample && kind, query: mayBeWrong && query }),
  );
}

function partRow({ words, outcome, rivals }) {
  const shares = Object.entries(rivals).map(
    ([name, share]) => `${name} ${Math.round(100 * share)}%`,
  );
  return element(
    "li",
    {},
    element("div.row", {}, element("span.grow", {}, own(words)), badge(OUTCOMES[outcome], outcome)),
    shares.length > 0 && note(`Rivals: ${shares.join(", ")}`),
  );
}

function answered(signal, answer) {
  const shown = new Map(answer.evidence.map((hit) => [`[#${hit.id}]`, hitCard(signal, hit)]));
  const citation = (piece) => {
    if (!shown.has(piece)) return piece;
    return button(piece, () => reveal(shown.get(piece)), { className: "citation" });
  };
  let verdict = badge("written by a model, not checked", "unchecked");
  if (answer.kind === "computed") verdict = sureness(answer.sure);
  const group = (heading, isSure) => {
    const hits = answer.evidence.filter((hit) => hit.sure === isSure);
    return hits.length > 0 && section(heading, cards(hits.map((hit) => shown.get(`[#${hit.id}]`))));
  };
  return [
    element(
      "div.answer",
      {},
      verdict,
      element("p", {}, answer.text.split(/(\[#\d+\])/).map(citation)),
    ),
    group("Sure evidence", true),
    group("Unsure evidence", false),
  ];
}
