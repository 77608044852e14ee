// The menu that opens over the input box when a message begins with "/". The focus stays in the box.

import { all, one } from "./dom.js";

export function commandMenu(field, onChosen) {
  const menu = one("#commands");
  const shown = () => all(":scope > :not([hidden])", menu);
  const selected = () => one("[aria-selected=true]", menu);

  function select(option) {
    for (const each of menu.children) each.ariaSelected = String(each === option);
    field.setAttribute("aria-activedescendant", option?.id ?? "");
    option?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    menu.hidden = true;
    select(null);
  }

  function choose(option) {
    field.value = `${option.value} `;
    field.focus();
    onChosen();
  }

  function update() {
    const typed = field.value.toLowerCase();
    for (const each of menu.children) each.hidden = !typed || !each.value.startsWith(typed);
    const isComplete = shown().some((each) => each.value === typed);
    menu.hidden = shown().length === Number(isComplete);
    select(menu.hidden || isComplete ? null : shown()[0]); // Enter sends a command that has been typed in full
  }

  // Returns whether the key was for the menu.
  function press(key) {
    if (menu.hidden) return false;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    const at = shown().indexOf(selected());
    if (step) select(shown().at(at < 0 ? Math.min(step, 0) : (at + step) % shown().length));
    else if (key === "Escape") close();
    else if ((key === "Enter" || key === "Tab") && selected()) choose(selected());
    else return false;
    return true;
  }

  menu.addEventListener("click", ({ target }) => target.closest("button") && choose(target.closest("button")));
  return { update, press };
}
