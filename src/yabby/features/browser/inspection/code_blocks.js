// Returns the text of each block of code under its box. Playwright's tree would put all of it on one line.
longest => {
  const roots = [document];
  for (const root of roots) for (const each of root.querySelectorAll("*")) if (each.shadowRoot) roots.push(each.shadowRoot);
  const blocks = {};
  for (const each of roots.flatMap(root => [...root.querySelectorAll("pre, code")])) {
    const text = each.innerText ?? "", { x, y, width, height } = each.getBoundingClientRect();
    if (each.isContentEditable || !text.trim() || text.length > longest) continue;
    if (each.localName === "pre" || text.trim().includes("\n")) blocks[[x, y, width, height].map(Math.round).join(" ")] ??= text;
  }
  return blocks;
}
