// A picture with boxes and zones over it. Places are in pixels of the full-size picture.

import { get } from "./api.js";
import { clock, element, fill, own } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const THUMBNAIL_SIDE = 480;
// A tag above a box would be cut off this near to the top.
const TAG_ROOM = 0.08;
const SAME_MOMENT = 0.002;

export class Figure {
  constructor(description) {
    this.image = element("img", { alt: description, draggable: false });
    this.element = element("div.figure", {}, this.image);
    this.layers = new Map();
  }

  show(picture) {
    this.size = picture.size;
    this.image.src = picture.address;
    this.element.style.setProperty("--ratio", picture.size[0] / picture.size[1]);
    this.element.classList.add("shown");
    for (const layer of this.layers.values()) layer.paint();
  }

  // Each mark has a `tone`, maybe a `tag`, and a `box` or `points`. They replace the layer's last.
  draw(name, marks) {
    if (!this.layers.has(name)) {
      const holder = element("div.layer", { ariaHidden: "true", "data-layer": name });
      this.element.append(holder);
      this.layers.set(name, { holder });
    }
    const layer = this.layers.get(name);
    const drawn = (mark) => (mark.box ? this.box(mark) : this.outline(mark));
    layer.paint = () => fill(layer.holder, marks.map(drawn));
    if (this.size) layer.paint();
  }

  place(node, [x, y]) {
    node.style.left = `${(100 * x) / this.size[0]}%`;
    node.style.top = `${(100 * y) / this.size[1]}%`;
    node.classList.toggle("at-top", y < TAG_ROOM * this.size[1]);
    node.classList.toggle("at-right", x > 0.7 * this.size[0]);
    return node;
  }

  box({ box: [x0, y0, x1, y1], tone, tag }) {
    const node = element(`div.box.${tone}`, {}, tag && element("span.tag", {}, own(tag)));
    node.style.width = `${(100 * (x1 - x0)) / this.size[0]}%`;
    node.style.height = `${(100 * (y1 - y0)) / this.size[1]}%`;
    return this.place(node, [x0, y0]);
  }

  outline({ points, tone, tag }) {
    const canvas = document.createElementNS(SVG, "svg");
    canvas.setAttribute("viewBox", `0 0 ${this.size.join(" ")}`);
    canvas.setAttribute("class", tone);
    const shape = canvas.appendChild(document.createElementNS(SVG, "polygon"));
    shape.setAttribute("points", points.join(" "));
    const corners = points.map((point) => this.place(element(`div.corner.${tone}`), point));
    if (tag) corners[0].append(element("span.tag", {}, own(tag)));
    return [canvas, corners];
  }
}

export function markOf(hit, tag = hit.text ?? hit.label) {
  return { box: hit.box, tone: hit.sure ? "sure" : "unsure", tag };
}

export function isSameMoment(first, second) {
  return Math.abs((first ?? 0) - (second ?? 0)) < SAME_MOMENT;
}

// A small picture, which is asked for only once it comes into view.
export function thumbnail(signal, { source, time, description, marks = [] }) {
  const frame = element("div.frame");
  const load = async () => {
    const picture = await get("picture", { source, time, side: THUMBNAIL_SIDE }, signal);
    const figure = new Figure(description);
    figure.show(picture);
    // A box from another frame would point at the wrong place.
    const fits = !marks.length || isSameMoment(time, picture.time);
    figure.draw("marks", fits ? marks : []);
    const instead = !fits && element("span.over", {}, `Stored frame at ${clock(picture.time)}`);
    fill(frame, figure.element, instead);
  };
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    load().catch((fault) => fill(frame, element("span.over", {}, fault.message)));
  });
  observer.observe(frame);
  signal.addEventListener("abort", () => observer.disconnect());
  return frame;
}
