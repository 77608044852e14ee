// Records a voice note. A browser gives the microphone only to a page on https or on this computer.

import { one } from "./dom.js";

const LONGEST = 30 * 60_000; // as MAX_MINUTES in voice_notes.py
const ENDINGS = { "audio/webm": "webm", "audio/mp4": "m4a", "audio/ogg": "ogg" };

export function recorder(form, onRecorded, onProblem) {
  const [start, bar] = [one("#record"), one("#recording")];
  if (!start || !navigator.mediaDevices || !window.MediaRecorder) return;
  start.hidden = false;
  let finish = null;

  function showBar(isRecording) {
    bar.hidden = !isRecording;
    one(".line", form).hidden = isRecording;
    (isRecording ? one("[data-finish=send]", bar) : form.elements.text).focus();
  }

  function record(stream) {
    const mimeType = Object.keys(ENDINGS).find((each) => MediaRecorder.isTypeSupported(each));
    const media = new MediaRecorder(stream, { mimeType });
    const [parts, began] = [[], Date.now()];
    let ending = "keep"; // as when the microphone is unplugged
    const tick = () => {
      one("time", bar).textContent = new Date(Date.now() - began).toISOString().slice(14, 19);
      if (Date.now() - began > LONGEST - 2_000) finish("keep");
    };
    const timer = setInterval(tick, 250);
    finish = (how) => {
      ending = how;
      media.stop();
    };
    media.ondataavailable = ({ data }) => parts.push(data);
    media.onstop = () => {
      clearInterval(timer);
      stream.getTracks().forEach((each) => each.stop());
      finish = null;
      showBar(false);
      const file = new File(parts, `${start.dataset.name}.${ENDINGS[mimeType]}`, { type: mimeType });
      if (ending !== "discard" && file.size) onRecorded(file, ending === "send");
    };
    media.start();
    tick();
    showBar(true);
  }

  start.addEventListener("click", async () => {
    start.disabled = true;
    await navigator.mediaDevices.getUserMedia({ audio: true }).then(record, () => onProblem(start.dataset.refused));
    start.disabled = false;
  });
  bar.addEventListener("click", ({ target }) => target.closest("[data-finish]") && finish?.(target.closest("[data-finish]").dataset.finish));
  bar.addEventListener("keydown", ({ key }) => key === "Escape" && finish?.("discard"));
  addEventListener("beforeunload", (event) => finish && event.preventDefault());
}
