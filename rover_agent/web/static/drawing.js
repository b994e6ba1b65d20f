// Marking places on a figure, with a pointer or with the keyboard.

// Shares of the picture's side by which an arrow key moves, without and with Shift.
const STEP = 0.025;
const FINE_STEP = 0.0025;
// A press that moves fewer pixels of the screen is a click.
const LEAST_DRAG = 6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const KEYS_HELP =
  "With the keyboard: arrows move, with Shift finely. Enter sets a corner, and Backspace takes one back.";

// Calls `onCorner` at a click or at Enter, and `onDrag` with both ends of a drag. `onMove` gets the
// cursor, and the start of a drag that is under way. Returns what ends it.
export function pickCorners(figure, { onCorner, onDrag, onMove, onBack, onEscape }) {
  const surface = figure.element;
  const ending = new AbortController();
  const listen = (kind, handle) =>
    surface.addEventListener(kind, (event) => figure.size && handle(event), ending);
  let shares = [0.5, 0.5];
  let press = null;

  const point = () => shares.map((share, axis) => Math.round(share * figure.size[axis]));
  const moveTo = (place) => {
    shares = place.map((share) => Math.min(1, Math.max(0, share)));
    figure.draw("cursor", [{ points: [point()], tone: "cursor" }]);
    onMove?.(point(), press?.point);
  };
  const follow = (event) => {
    const { left, top, width, height } = surface.getBoundingClientRect();
    moveTo([(event.clientX - left) / width, (event.clientY - top) / height]);
  };

  listen("focus", () => moveTo(shares));
  listen("pointermove", follow);
  listen("pointerdown", (event) => {
    if (event.button !== 0) return;
    surface.setPointerCapture(event.pointerId);
    follow(event);
    press = { point: point(), x: event.clientX, y: event.clientY };
  });
  listen("pointercancel", () => (press = null));
  listen("pointerup", (event) => {
    if (!press) return;
    const start = press;
    press = null;
    follow(event);
    const moved = Math.hypot(event.clientX - start.x, event.clientY - start.y);
    if (moved < LEAST_DRAG) onCorner(point());
    else onDrag(start.point, point());
  });
  listen("keydown", (event) => {
    const step = event.shiftKey ? FINE_STEP : STEP;
    const way = ARROWS[event.key];
    if (way) moveTo(shares.map((share, axis) => share + step * way[axis]));
    else if (event.key === "Enter" || event.key === " ") onCorner(point());
    else if (event.key === "Backspace") onBack();
    else if (event.key === "Escape") onEscape?.();
    else return;
    event.preventDefault();
  });

  Object.assign(surface, { tabIndex: 0, role: "application", ariaLabel: `Drawing. ${KEYS_HELP}` });
  surface.classList.add("drawing");
  surface.focus();
  return () => {
    ending.abort();
    figure.draw("cursor", []);
    Object.assign(surface, { tabIndex: -1, role: null, ariaLabel: null });
    surface.classList.remove("drawing");
  };
}

function boxBetween([ax, ay], [bx, by]) {
  return [Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)];
}

// Calls `onBox` for each box, `onBack` to take the last away, and `onEscape`. Returns what ends it.
export function pickBoxes(figure, { onBox, onBack, onEscape }) {
  const leastSide = 3;
  let first = null;
  const preview = (point, dragStart) => {
    const start = dragStart ?? first;
    figure.draw("unfinished", start ? [{ box: boxBetween(start, point), tone: "drawn" }] : []);
  };
  const abandon = () => {
    first = null;
    preview();
  };
  const complete = (start, point) => {
    const box = boxBetween(start, point);
    abandon();
    if (Math.min(box[2] - box[0], box[3] - box[1]) >= leastSide) onBox(box);
  };
  const end = pickCorners(figure, {
    onMove: preview,
    onDrag: complete,
    onBack: () => (first ? abandon() : onBack()),
    onEscape: () => (first ? abandon() : onEscape()),
    onCorner(point) {
      if (first) return complete(first, point);
      first = point;
      preview(point);
    },
  });
  return () => {
    abandon();
    end();
  };
}
