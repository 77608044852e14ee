// Returns what each field of the document holds and, if asked, all of the document's text, to be searched for secrets.
readsText => {
  const roots = [document];
  for (const root of roots) for (const each of root.querySelectorAll("*")) if (each.shadowRoot) roots.push(each.shadowRoot);
  const all = selector => roots.flatMap(root => [...root.querySelectorAll(selector)]);
  const isShown = x => x.type !== "hidden" && (readsText || x.checkVisibility());

  const contents = all("input, textarea, [contenteditable]").filter(isShown).map(x => ({
    kind: x.localName !== "input" ? "editor" : x.type === "password" ? "password" : "field",
    text: String(x.value ?? x.textContent).toWellFormed(),
    was_given_a_secret: !!x[Symbol.for("holds a secret")],
  }));
  if (readsText) {
    const texts = all("[placeholder], [alt]").map(x => x.getAttribute("placeholder") ?? x.getAttribute("alt"));
    for (const root of roots) {
      const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      while (walker.nextNode()) if (!walker.currentNode.parentElement?.matches("script, style, title")) texts.push(walker.currentNode.data);
    }
    contents.push({ kind: "text", text: texts.join("").toWellFormed() });
  }
  return contents.filter(x => x.text);
}
