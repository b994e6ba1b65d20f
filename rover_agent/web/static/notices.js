// Messages at the foot of the page. The newest replaces the last, unless that was a failure.

import { button, element } from "./dom.js";

const notices = document.getElementById("notices");

export function notify(content, { undo, isFailure = false } = {}) {
  const dismiss = () => {
    if (notice.contains(document.activeElement)) document.getElementById("screen").focus();
    notice.remove();
  };
  const takeBack = () => {
    dismiss();
    reporting(undo);
  };
  const notice = element(
    isFailure ? "div.row.notice.failure" : "div.row.notice",
    {},
    element("div.grow", {}, content),
    undo && button("Undo", takeBack),
    button("Dismiss", dismiss),
  );
  for (const old of [...notices.children]) {
    if (isFailure || !old.classList.contains("failure")) old.remove();
  }
  notices.append(notice);
}

export function clearFailures() {
  notices.querySelectorAll(".failure").forEach((notice) => notice.remove());
}

// Run something that the user asked for, and tell them if it fails.
export async function reporting(action) {
  try {
    await action();
  } catch (fault) {
    notify(fault.message, { isFailure: true });
  }
}
