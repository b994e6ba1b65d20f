// Following the server's long work: adding, teaching and undoing.

import { announceChange, get, post } from "./api.js";
import { button, caveats, counted, element, fill, note, own, quoted } from "./dom.js";
import { clearFailures, notify, reporting } from "./notices.js";

const POLL_MILLISECONDS = 500;
const ENDED = ["done", "failed", "stopped"];

// By id, the jobs that are under way, each with its row.
const followed = new Map();
let isPolling = false;

// Tells of each job that has ended, in an event's `detail`.
export const endings = new EventTarget();

export async function startJob(name, body) {
  const job = await post(name, body);
  clearFailures();
  follow([job]);
  return job;
}

export function isUnderWay(job) {
  return !ENDED.includes(job.state);
}

export function follow(jobs) {
  for (const job of jobs) {
    const row = jobRow(job);
    followed.set(job.id, { row, stage: job.stage });
    document.getElementById("jobs").append(row);
  }
  if (!isPolling) poll();
}

function jobRow(job) {
  const stop = () => reporting(() => post("stop", { job: job.id }));
  return element(
    "div.row.job",
    {},
    element("div.grow", {}, element("strong", {}, own(job.title)), element("p.note")),
    element("progress", { ariaLabel: job.title }),
    button("Stop", stop),
  );
}

async function poll() {
  isPolling = true;
  while (followed.size) {
    try {
      const { jobs } = await get("state");
      jobs.filter((job) => followed.has(job.id)).forEach(update);
    } catch (fault) {
      for (const { row } of followed.values()) fill(row.querySelector(".note"), fault.message);
    }
    await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
  }
  isPolling = false;
}

function update(job) {
  const shown = followed.get(job.id);
  if (!isUnderWay(job)) {
    followed.delete(job.id);
    shown.row.remove();
    endings.dispatchEvent(new CustomEvent("end", { detail: job }));
    report(job);
    reporting(() => post("reported", { job: job.id }));
    return announceChange();
  }
  // After the glance, a folder's photos can be shown.
  if (shown.stage && shown.stage !== job.stage) announceChange();
  shown.stage = job.stage;
  fill(shown.row.querySelector(".note"), progressInWords(job));
  // Learning cannot be broken off.
  shown.row.querySelector("button").hidden = job.kind !== "add" && job.state !== "waiting";
  const bar = shown.row.querySelector("progress");
  if (job.total) bar.value = job.done / job.total;
  else bar.removeAttribute("value");
}

function progressInWords(job) {
  if (job.state === "waiting") return "Waiting for the work before it";
  if (job.state === "stopping") return "Stopping after this picture";
  if (!job.total) return `${job.stage}…`;
  const percent = Math.floor((100 * job.done) / job.total);
  return `${job.stage}: ${Math.floor(job.done)} of ${job.total}, ${percent}%`;
}

function report(job) {
  if (job.state === "failed")
    return notify([own(job.title), " failed. ", job.error], { isFailure: true });
  if (job.state === "stopped") {
    const remedy = job.kind === "add" && " Add it again to go on.";
    return notify([own(job.title), " was stopped.", remedy]);
  }
  const lesson = job.result;
  const warnings = caveats(job.caveats);
  if (job.kind === "add")
    return notify([added(job.result), warnings], { isFailure: job.result.failed > 0 });
  if (job.kind === "undo")
    return notify([`Lesson ${lesson.id} about `, quoted(lesson.name), " is undone.", warnings]);
  const learned = [quoted(lesson.name), ` is taught. ${trialInWords(lesson)}`, warnings];
  // Examples that were taught before give the earlier lesson, which is not this job's to undo.
  const undo = lesson.is_new ? () => startJob("undo", { lesson: lesson.id }) : undefined;
  notify(learned, { undo });
}

function added({ added, unchanged, skipped, failed, reasons }) {
  const others = [
    unchanged && `${unchanged} already there`,
    skipped && `${skipped} passed over (not pictures, or a photo’s companions)`,
    failed && `${failed} failed`,
  ];
  const summary = [`${counted(added, "file")} added`, ...others.filter(Boolean)].join(", ");
  return [`${summary}.`, reasons.map((reason) => note(own(reason)))];
}

export function trialInWords({ held_out: trial, remaining }) {
  const left = remaining ? ` Not yet examined for it: ${counted(remaining, "picture")}.` : "";
  if (!trial) return `To tell how well it does, teach from more pictures.${left}`;
  const alarms =
    trial.false_alarms === null
      ? " No photo is fully marked, so it has met no look-alike, and false alarms are unknown."
      : ` False alarms: ${trial.false_alarms}.`;
  const isNoGain = trial.found <= trial.found_by_name && trial.found < trial.examples;
  const advice = isNoGain
    ? " The whole lesson often does better. If a search shows no gain, teach from more fully marked photos."
    : "";
  const found = `${trial.found} of ${counted(trial.examples, "example")} that it had not seen`;
  return `In a trial it found ${found}, and the name alone ${trial.found_by_name}.${alarms}${advice}${left}`;
}
