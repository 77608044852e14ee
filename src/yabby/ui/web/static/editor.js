// The file editor. A save names the version that it started from, and the gateway refuses it if that has changed.

import { one, parse } from "./dom.js";
import { complain, follow } from "./page.js";
import { post, withKey } from "./server.js";

const form = one("#editor");
const field = form.elements.text;
let version = form.dataset.version;
let base = field.defaultValue;

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (field.readOnly) return;
  field.readOnly = true;
  complain(form, "");
  try {
    const answer = await post(form.action, { text: field.value, version, base });
    if (answer.ok) {
      base = field.value;
      return location.replace(withKey(answer.go));
    }
    ({ version, base } = answer);
    field.value = answer.text;
    one("#conflict").replaceChildren(parse(answer.conflict));
  } catch (error) {
    complain(form, error.message);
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
