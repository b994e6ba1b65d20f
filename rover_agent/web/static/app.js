// Shows the screen that the address names. A screen takes an abort signal and the address's values.

import { get, memory } from "./api.js";
import { element, fill, own } from "./dom.js";
import { startDrafts } from "./drafts.js";
import { follow } from "./jobs.js";
import { failure } from "./panel.js";
import { agents, thread } from "./screens/agents.js";
import { lessons } from "./screens/lessons.js";
import { library } from "./screens/library.js";
import { search } from "./screens/search.js";
import { source } from "./screens/source.js";

// Each with the entry of the menu that it belongs to.
const SCREENS = new Map([
  ["library", [library, "#library"]],
  ["source", [source, "#library"]],
  ["search", [search, "#search"]],
  ["lessons", [lessons, "#lessons"]],
  ["agents", [agents, "#agents"]],
  ["thread", [thread, "#agents"]],
]);

const main = document.getElementById("screen");
let leaving = new AbortController();

function show() {
  leaving.abort();
  leaving = new AbortController();
  const [name, query] = location.hash.slice(1).split("?");
  const [screen, menuEntry] = SCREENS.get(name) ?? SCREENS.get("library");
  const { title, content } = screen(leaving.signal, Object.fromEntries(new URLSearchParams(query)));
  const heading = element("h1", { tabIndex: -1 }, own(title));
  document.title = `${title} – rover_agent`;
  fill(main, heading, content);
  for (const link of document.querySelectorAll("header a")) {
    link.ariaCurrent = link.hash === menuEntry ? "page" : null;
  }
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? heading).focus();
}

// The tray lies over the page's foot, so what gets the keyboard must be scrolled clear of it.
function keepClearOfTray() {
  const tray = document.getElementById("tray");
  const update = () =>
    (document.documentElement.style.scrollPaddingBottom = `${tray.offsetHeight + 16}px`);
  new ResizeObserver(update).observe(tray);
}

async function start() {
  let state;
  try {
    state = await get("state");
  } catch (fault) {
    return fill(main, failure(fault.message, start));
  }
  memory.isReadOnly = state.read_only;
  document.getElementById("read-only").hidden = !state.read_only;
  startDrafts(state.jobs);
  follow(state.jobs.filter((job) => !job.is_reported));
  keepClearOfTray();
  addEventListener("hashchange", show);
  show();
}

start();
