// Whether somebody is at the page. Showing a call goes on the record as theirs, so it needs them to be.

const awayAfter = 60_000; // milliseconds without a key, a touch or a move of the pointer
let lastSign = Date.now();
let leftWindow = false;
let returned = () => {};

export const away = () => Date.now() - lastSign > awayAfter;

/** @param {() => void} listener is called when the person comes back, from a pause or from another window */
export function onReturn(listener) {
  returned = listener;
}

function noteSign() {
  const back = away() || leftWindow;
  [lastSign, leftWindow] = [Date.now(), false];
  if (back) returned();
}

for (const sign of ["pointermove", "pointerdown", "click", "keydown", "wheel"]) {
  addEventListener(sign, noteSign, { capture: true, passive: true });
}
addEventListener("focus", noteSign);
addEventListener("blur", () => (leftWindow = true));
