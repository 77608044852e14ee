// Tells the gateway when the owner uses this tab. A tab that is only left open marks nothing as read, and holds no push.

import { post } from "./server.js";

const REPORT_EVERY = 60_000;
const ATTENDED_FOR = 180_000; // as ATTENDED_SECONDS in feed.py

const tab = crypto.getRandomValues(new Uint32Array(2)).join("-");
const listeners = [];
// A reload that the page has started itself is no sign of the owner.
let lastInput = Number(sessionStorage.getItem("yabby-last-input")) || Date.now();
let lastReport = lastInput;
sessionStorage.removeItem("yabby-last-input");

export const onInput = (listener) => listeners.push(listener);
export const isAttended = () => !document.hidden && Date.now() - lastInput < ATTENDED_FOR;

// Returns the fields with which the event stream's address says who is listening.
export const presence = () => `tab=${tab}&idle=${Math.max(0, Math.round((Date.now() - lastInput) / 1000))}`;

// Makes the next input count at once, as the sign that the owner has seen what has just come.
export function reportPresenceSoon() {
  lastReport = 0;
}

export function reloadUnasked() {
  sessionStorage.setItem("yabby-last-input", lastInput);
  location.reload();
}

function noteInput() {
  if (document.hidden) return;
  lastInput = Date.now();
  listeners.forEach((each) => each());
  if (lastInput - lastReport < REPORT_EVERY) return;
  lastReport = lastInput;
  post("/presence", { tab }).catch(reportPresenceLater);
}

function reportPresenceLater() {
  lastReport = Date.now() - REPORT_EVERY + 5_000;
}

for (const name of ["pointerdown", "pointermove", "keydown", "wheel", "visibilitychange"]) {
  document.addEventListener(name, noteInput, { capture: true, passive: true });
}
