// Moving through a recording. The server decodes its frames, so any format can be shown.

import { changes, get } from "../api.js";
import { button, clock, element, fill, note } from "../dom.js";
import { Figure, isSameMoment } from "../figure.js";
import { failure } from "../panel.js";

const SIDE = 896;
const STEP_SECONDS = 0.5;
const PLAYED_FRAME_MILLISECONDS = 100;

export class Player {
  constructor(signal, listed) {
    this.signal = signal;
    this.source = listed.source;
    this.seconds = listed.seconds;
    this.figure = new Figure("The frame");
    this.slider = element("input.grow", {
      type: "range",
      ariaLabel: "Time",
      max: listed.seconds,
      step: 0.1,
    });
    this.slider.oninput = () => this.seek(Number(this.slider.value));
    this.playing = button("Play", () => (this.run ? this.pause() : this.play()));
    this.reading = element("output");
    this.message = element("div");
    const step = (label, by) => button(label, () => this.seek(this.wanted.time + by));
    const controls = element(
      "div.row",
      {},
      this.playing,
      step(`\u2212${STEP_SECONDS} s`, -STEP_SECONDS),
      step(`+${STEP_SECONDS} s`, STEP_SECONDS),
      this.slider,
      this.reading,
    );
    this.element = element(
      "div",
      {},
      this.figure.element,
      element("div.tools", {}, controls, this.message),
    );
    changes.addEventListener("change", () => this.show(this.wanted.time, this.wanted.marks), {
      signal,
    });
  }

  // Go to a moment, at which `marks` lie.
  seek(time, marks = []) {
    this.pause();
    return this.show(time, marks);
  }

  // One frame is fetched at a time, and then the one that was asked for last.
  async show(time, marks = []) {
    this.wanted = { time: Math.min(Math.max(time, 0), this.seconds), marks };
    this.slider.value = this.wanted.time;
    if (this.isLoading) return;
    this.isLoading = true;
    let loaded;
    while (loaded !== this.wanted && !this.signal.aborted) {
      loaded = this.wanted;
      await this.load(loaded).catch((fault) => {
        this.pause();
        fill(this.message, failure(fault.message));
      });
    }
    this.isLoading = false;
  }

  async load({ time, marks }) {
    const source = this.source;
    const picture = await get("picture", { source, time, side: SIDE }, this.signal);
    const sightings = await get("sightings", { source, time: picture.time }, this.signal);
    this.figure.show(picture);
    this.figure.draw(
      "objects",
      sightings.items.map((hit) => ({
        box: hit.box,
        tone: "plain",
        tag: `${hit.name ?? hit.label} #${hit.id}`,
      })),
    );
    const isThatMoment = isSameMoment(time, picture.time);
    this.figure.draw("chosen", isThatMoment ? marks : []);
    this.reading.value = `${clock(picture.time)} of ${clock(this.seconds)}`;
    const isOff =
      Math.abs(picture.time - time) > STEP_SECONDS || (marks.length > 0 && !isThatMoment);
    fill(
      this.message,
      isOff &&
        note(`There is no frame at ${clock(time)}, so this is the nearest that can be shown.`),
    );
  }

  async play() {
    const run = Symbol();
    this.run = run;
    this.playing.textContent = "Pause";
    const from = this.wanted.time >= this.seconds ? 0 : this.wanted.time;
    const began = performance.now();
    while (this.run === run && !this.signal.aborted) {
      const pace = new Promise((resume) => setTimeout(resume, PLAYED_FRAME_MILLISECONDS));
      await this.show(from + (performance.now() - began) / 1000);
      if (this.wanted.time >= this.seconds) this.pause();
      await pace;
    }
  }

  pause() {
    this.run = null;
    this.playing.textContent = "Play";
  }
}
