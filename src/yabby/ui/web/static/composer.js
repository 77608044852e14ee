// The box that the owner writes in. Its text and files are a draft, which lasts as long as the tab.

import { commandMenu } from "./command_menu.js";
import { complain, one } from "./dom.js";
import { attachComposer, draftOf, saveDraft, send, stop } from "./outgoing.js";
import { discard, keep } from "./picked_files.js";
import { recorder } from "./recorder.js";

export function compose(form, tell) {
  const { chat, mostFiles, mostBytes, mostCharacters, tooMuch, tooLong } = form.dataset;
  const field = form.elements.text;
  const picker = one("input[type=file]", form);
  const hasKeyboard = matchMedia("(pointer: fine), (pointer: none)").matches;
  const menu = commandMenu(field, changed);
  let draft;

  function changed() {
    draft.text = field.value;
    saveDraft(chat, { ...draft, text: draft.text.slice(0, Number(mostCharacters)) });
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight}px`;
    menu.update();
  }

  function setFiles(files) {
    draft.files = files;
    const chips = files.map((file) => {
      const chip = one("template", form).content.cloneNode(true);
      one("span", chip).textContent = file.name;
      one("button", chip).addEventListener("click", () => {
        discard(file);
        setFiles(draft.files.filter((each) => each !== file));
        field.focus();
      });
      return chip;
    });
    one("#picked").replaceChildren(...chips);
    changed();
  }

  function showDraft(error) {
    draft = draftOf(chat);
    field.value = draft.text;
    setFiles(draft.files);
    complain(form, error ?? "");
  }

  function pick(more) {
    const fitting = [...more].filter((each) => each.size <= Number(mostBytes)).slice(0, Math.max(0, mostFiles - draft.files.length));
    complain(form, fitting.length < more.length ? tooMuch : "");
    setFiles([...draft.files, ...fitting.map(keep)]);
    field.focus();
  }

  function submit() {
    if (!field.value.trim() && !draft.files.length) return;
    if (field.value.length > Number(mostCharacters)) return complain(form, tooLong);
    send(chat, { ...draft, text: field.value });
    saveDraft(chat, { text: "", files: [] });
    showDraft();
    tell([]);
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  field.addEventListener("input", changed);
  field.addEventListener("keydown", (event) => {
    // Safari ends the composition before it reports the Enter that ended it, and marks that key with 229.
    if (event.isComposing || event.keyCode === 229 || event.shiftKey || event.altKey) return;
    if (menu.press(event.key)) {
      event.preventDefault();
    } else if (event.key === "Enter" && (hasKeyboard || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      submit();
    }
  });
  one("#stop").addEventListener("click", () => {
    if (hasKeyboard) field.focus();
    stop(chat).then(tell, (error) => complain(form, error));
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
  const onRecorded = (file, sendsAtOnce) => {
    pick([file]);
    if (sendsAtOnce) submit();
  };
  recorder(form, onRecorded, (problem) => complain(form, problem));

  const typedEarly = field.value; // before this script had loaded
  form.before(one("#outgoing"));
  attachComposer({ chat, onAnswer: tell, onReturned: showDraft });
  showDraft();
  if (typedEarly && !draft.text) field.value = typedEarly;
  changed();
  if (hasKeyboard) field.focus({ preventScroll: true });
}
