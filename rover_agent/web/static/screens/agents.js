// The working spaces of agents' threads, step by step.

import { get } from "../api.js";
import { address, button, counted, element, go, note, own, section } from "../dom.js";
import { cards, hitCard, reveal } from "../hits.js";
import { pagedPanel, pager, panel } from "../panel.js";

const POLL_MILLISECONDS = 2000;

// Reload a panel whenever `look` gives something new, since an agent works in another process.
function keepUp(signal, holder, look) {
  // In a background tab, the first look comes long after the panel has loaded.
  let seen = document.hidden ? null : undefined;
  const check = async () => {
    const now = document.hidden ? seen : await look().then(JSON.stringify, () => seen);
    if (seen !== undefined && now !== seen) holder.reload();
    seen = now;
    if (!signal.aborted) setTimeout(check, POLL_MILLISECONDS);
  };
  check();
}

export function agents(signal) {
  const row = ([name, entries]) => {
    const link = element(
      "a.grow",
      { href: address("thread", { thread: name }), "data-key": name },
      own(name),
    );
    return element("li.row", {}, link, element("span.note", {}, counted(entries, "object")));
  };
  const show = (page) => {
    if (page.total) return element("ul.rows", {}, page.items.map(row));
    const help =
      "No agent has used this memory. Give one a RoverTool and a thread_id, and its steps appear here.";
    return element("p.empty", {}, help);
  };
  const load = (start = 0) => get("threads", { start }, signal);
  const content = pagedPanel(signal, load, show);
  keepUp(signal, content, load);
  return { title: "Agents", content };
}

export function thread(signal, values) {
  const name = values.thread ?? "";
  const start = Number(values.start ?? 0);
  let awaited = values.card;
  const load = async () => {
    const page = await get("steps", { thread: name, start }, signal);
    if (!page.total) return element("p.empty", {}, "This thread has grounded nothing.");
    const follow = ({ step, evidence }) => {
      const itsStart = page.size * Math.floor(page.numbers.indexOf(step) / page.size);
      const card = cardId(step, evidence);
      if (itsStart === start) reveal(document.getElementById(card));
      else go("thread", { thread: name, start: itsStart, card });
    };
    const card = awaited;
    awaited = undefined;
    if (card) setTimeout(() => reveal(document.getElementById(card)));
    const turnTo = (to) => go("thread", { thread: name, start: to });
    return [
      pager(page, start, turnTo),
      page.items.map((entries) => stepSection(signal, entries, follow)),
    ];
  };
  const content = panel(signal, load);
  keepUp(signal, content, () => get("thread-size", { thread: name }, signal));
  return { title: `Thread ${name}`, content };
}

function cardId(step, hit) {
  return `step-${step}-hit-${hit.id}`;
}

function stepSection(signal, entries, follow) {
  const [{ step, question }] = entries;
  return section(
    [`Step ${step}: `, own(question)],
    cards(entries.map((entry) => entryCard(signal, entry, follow))),
  );
}

function entryCard(signal, { evidence: hit, step, surroundings, related }, follow) {
  const link = (earlier) => {
    const words = [
      `${earlier.relation}: `,
      own(earlier.evidence.label),
      ` #${earlier.evidence.id}, step ${earlier.step}`,
    ];
    return element(
      "li",
      {},
      button(words, () => follow(earlier), { className: "citation" }),
    );
  };
  const card = hitCard(
    signal,
    hit,
    {},
    hit.unchecked.length > 0 && note("Not checked: ", own(hit.unchecked.join(", "))),
    surroundings.length > 0 && note(`Around it: ${surroundings.join(", ")}`),
    related.length > 0 && [element("h4", {}, "Weave"), element("ul.weave", {}, related.map(link))],
  );
  card.id = cardId(step, hit);
  return card;
}
