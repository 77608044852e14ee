// Highlights the words that a search has matched, and brings the first of them into view.

// `words` has one on each line.
export function showMatches(element, words) {
  const escaped = words.split("\n").filter(Boolean).sort((one, other) => other.length - one.length).map((each) => each.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (escaped.length && walker.nextNode()) texts.push(walker.currentNode);
  for (const node of texts.filter((each) => !each.parentElement.closest(".meta, math"))) {
    const pieces = node.data.split(new RegExp(`(${escaped.join("|")})`));
    const marked = (text) => Object.assign(document.createElement("mark"), { textContent: text });
    if (pieces.length > 1) node.replaceWith(...pieces.map((text, at) => (at % 2 ? marked(text) : text)));
  }
  const first = element.querySelector("mark");
  for (let fold = first; (fold = fold?.parentElement.closest("details")); ) fold.open = true;
  (first ?? element).scrollIntoView({ block: "center", inline: "nearest" });
}
