// The box that the owner writes in. Whatever could not be sent comes back into it.

import { all, one } from "./dom.js";
import { complain } from "./page.js";
import { post } from "./server.js";

export function compose(form, tell) {
  const field = form.elements.text;
  const picker = one("input[type=file]", form);
  const commands = one("#commands");
  const hasKeyboard = matchMedia("(pointer: fine), (pointer: none)").matches;
  const draft = `draft ${form.action}`;
  const uploaded = new WeakMap();
  let files = [];
  let unconfirmed = null;

  function changed() {
    sessionStorage.setItem(draft, field.value.slice(0, 100_000));
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight}px`;
    const typed = field.value.toLowerCase();
    for (const each of commands.children) each.hidden = !typed || each.value === typed || !each.value.startsWith(typed);
    commands.hidden = all(":scope > :not([hidden])", commands).length === 0;
  }

  function showFiles() {
    const chips = files.map((file) => {
      const chip = one("template", form).content.cloneNode(true);
      one("span", chip).textContent = file.name;
      one("button", chip).addEventListener("click", () => {
        files = files.filter((each) => each !== file);
        showFiles();
        field.focus();
      });
      return chip;
    });
    one("#picked").replaceChildren(...chips);
  }

  function pick(more) {
    const { mostFiles, mostBytes, tooMuch } = form.dataset;
    const fitting = [...more].filter((each) => each.size <= Number(mostBytes)).slice(0, Number(mostFiles) - files.length);
    complain(form, fitting.length < more.length ? tooMuch : "");
    files.push(...fitting);
    showFiles();
    field.focus();
  }

  async function upload(sent) {
    for (const file of sent.filter((each) => !uploaded.has(each))) {
      one("#sending").textContent = form.dataset.sending;
      uploaded.set(file, (await post(`${form.dataset.upload}&name=${encodeURIComponent(file.name)}`, file)).path);
    }
    return sent.map((each) => uploaded.get(each));
  }

  // If the answer is lost, the message may still have arrived. Sent again under the same id, it is not taken twice.
  function withId(content) {
    const mark = JSON.stringify(content);
    const id = unconfirmed?.mark === mark ? unconfirmed.id : crypto.getRandomValues(new Uint32Array(4)).join("-");
    unconfirmed = null;
    return { mark, id };
  }

  async function send() {
    const [text, sent] = [field.value, files];
    if (!text.trim() && !sent.length) return;
    [field.value, files] = ["", []];
    complain(form, "");
    changed();
    showFiles();
    tell([]);
    let attempt;
    try {
      const content = { text, files: await upload(sent) };
      attempt = withId(content);
      tell((await post(form.action, { ...content, id: attempt.id })).notices);
    } catch (error) {
      unconfirmed = attempt;
      [field.value, files] = [[text, field.value].filter(Boolean).join("\n"), [...sent, ...files]];
      complain(form, error.message);
      changed();
      showFiles();
    }
    one("#sending").textContent = "";
  }

  function complete(command) {
    field.value = `${command.value} `;
    changed();
    field.focus();
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send();
  });
  field.addEventListener("input", changed);
  field.addEventListener("keydown", (event) => {
    // Safari ends the composition before it reports the Enter that ended it, and marks that key with 229.
    if (event.isComposing || event.keyCode === 229 || event.shiftKey || event.altKey) return;
    if (event.key === "Enter" && (hasKeyboard || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      send();
    } else if (event.key === "Tab" && !commands.hidden) {
      event.preventDefault();
      complete(one(":scope > :not([hidden])", commands));
    } else if (event.key === "Escape") {
      commands.hidden = true;
    }
  });
  commands.addEventListener("click", ({ target }) => target.closest("button") && complete(target.closest("button")));
  one("#stop").addEventListener("click", async () => {
    if (hasKeyboard) field.focus();
    await post(form.dataset.stop).then(
      (answer) => tell(answer.notices),
      (error) => complain(form, error.message),
    );
  });

  if (picker) {
    one("#attach").addEventListener("click", () => picker.click());
    picker.addEventListener("change", () => {
      pick(picker.files);
      picker.value = "";
    });
    field.addEventListener("paste", (event) => {
      // A spreadsheet puts a picture of the cells beside their text.
      if (!event.clipboardData.files.length || event.clipboardData.types.includes("text/rtf")) return;
      event.preventDefault();
      pick(event.clipboardData.files);
    });
    document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
    document.addEventListener("drop", (event) => {
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      pick(event.dataTransfer.files);
    });
  }

  field.value ||= sessionStorage.getItem(draft) ?? "";
  changed();
  if (hasKeyboard) field.focus({ preventScroll: true });
}
