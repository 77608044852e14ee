// The file editor. A save names the version that it started from, and the gateway refuses it if that has changed.

import { complain, one, parse } from "./dom.js";
import { follow } from "./page.js";
import { post, withKey } from "./server.js";

const form = one("#editor");
const field = form.elements.text;
let version = form.dataset.version;
let base = field.defaultValue;
let hadConflict = false;

function selectLine(number) {
  const lines = field.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, each) => sum + each.length + 1, 0);
  field.blur();
  field.setSelectionRange(start, start);
  field.focus(); // which scrolls to the caret
  field.setSelectionRange(start, start + lines[number - 1].length);
}

function showConflict(answer) {
  ({ version, base } = answer);
  hadConflict = true;
  field.value = answer.text;
  one("#conflict").replaceChildren(parse(answer.conflict));
  document.body.dataset.watch = document.body.dataset.watch.replace(/&stamp=.*/, `&stamp=${answer.stamp}&version=${version}`);
  one("#watched").replaceChildren();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (field.readOnly) return;
  field.readOnly = true;
  complain(form, "");
  try {
    const answer = await post(form.action, { text: field.value, version, base, had_conflict: hadConflict });
    if (answer.ok) {
      base = field.value;
      return location.replace(withKey(answer.go));
    }
    if (answer.conflict) showConflict(answer);
    else complain(form, answer.problem);
    if (answer.line) selectLine(answer.line);
  } catch (error) {
    complain(form, error);
  }
  field.readOnly = false;
  scrollTo(0, 0);
});

document.addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key === "s") {
    event.preventDefault();
    form.requestSubmit();
  }
});

addEventListener("beforeunload", (event) => field.value !== base && event.preventDefault());
follow();
