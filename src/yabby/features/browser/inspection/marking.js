// Gives roles and names to controls that would otherwise look like plain text, and returns facts about the document.
() => {
  const roots = [document];
  for (const root of roots) for (const each of root.querySelectorAll("*")) if (each.shadowRoot) roots.push(each.shadowRoot);
  const all = selector => roots.flatMap(root => [...root.querySelectorAll(selector)]);

  for (const each of all("iframe[loading=lazy]")) each.loading = "eager";
  for (const each of all("[contenteditable]:not([role])")) if (each.isContentEditable) each.setAttribute("role", "textbox");
  for (const each of all("summary:not([role])")) each.setAttribute("role", "button");
  for (const each of all("pre:not([role])")) each.setAttribute("role", "code");
  for (const label of all("label")) {
    const box = label.control;
    if (["radio", "checkbox"].includes(box?.type) && !(box.offsetWidth > 1 && box.checkVisibility({ opacityProperty: true }))) {
      label.setAttribute("role", box.type);
      label.setAttribute("aria-checked", box.checked);
    }
  }
  for (const each of all(":is(button, a, [role=button], [onclick]):not([aria-label], [aria-labelledby], [title])")) {
    if (each.textContent.trim() || each.querySelector("img[alt], [aria-label]")) continue;
    const hints = [each, ...each.querySelectorAll("svg, i, span, use")].map(x => `${x.getAttribute("class")} ${x.getAttribute("href")}`);
    if (/trash|delete/i.test(each.outerHTML.replace(/ on\w+="[^"]*"/g, ""))) hints.unshift("icon-trash");
    const icon = hints.join(" ").match(/\b(?:lucide|icon|anticon|fa|bi|mdi)-(?!solid|regular|btn|button|only)([a-z][a-z-]*)/);
    if (icon) each.setAttribute("aria-label", `icon: ${icon[1]}`);
  }

  // Playwright would wait for the body of an SVG picture, or of a page whose loading was cut short.
  const isFile = /^(?:image\/(?!svg)|audio|video|application\/pdf)/.test(document.contentType);
  const instead = isFile
    ? `This is a file (${document.contentType}). action=download saves it.`
    : document.body ? null : document.rootElement?.textContent ?? "";
  const passwords = all("input").filter(x => x.type === "password" || x[Symbol.for("holds a secret")]).map(x => x.value);
  return { instead, base: document.baseURI, title: document.title, passwords };
}
