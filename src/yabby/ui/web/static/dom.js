// Puts the server's HTML into the page without disturbing what the owner has opened, typed, selected or focused.

const OWN_ATTRIBUTES = new Set(["open", "aria-busy"]);

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

// Not `node.id`: in a form, a field of that name takes its place.
const keyOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);

export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
  } else if (!(old.hasAttribute("data-keep") && fresh.hasAttribute("data-keep"))) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (OWN_ATTRIBUTES.has(name) || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    morphChildren(old, fresh);
  }
}

// An element with an id is never made into another, so a button cannot come to mean something else.
export function morphChildren(parent, fresh) {
  const wanted = new Set([...fresh.childNodes].map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.childNodes].filter(keyOf)) {
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let place = parent.firstChild;
  for (const node of [...fresh.childNodes]) {
    let match = keyed.get(keyOf(node));
    if (match) {
      while (place && place !== match && !keyOf(place)) {
        const passed = place;
        place = place.nextSibling;
        passed.remove();
      }
    } else if (place && !keyOf(node) && !keyOf(place) && place.nodeName === node.nodeName) {
      match = place;
    }
    if (match && match === place) place = place.nextSibling;
    else parent.insertBefore(match ?? node, place);
    if (match) morph(match, node);
  }
  while (place) {
    const passed = place;
    place = place.nextSibling;
    passed.remove();
  }
}

const RETRIES = 2;

// Calls that come while it runs, or soon after, are answered by one more run.
export function paced(work, milliseconds) {
  let isBusy = false;
  let isOwed = false;
  let failures = 0;
  return async () => {
    isOwed = true;
    if (isBusy) return;
    isBusy = true;
    while (isOwed) {
      isOwed = false;
      const began = performance.now();
      try {
        await work();
        failures = 0;
      } catch {
        // No further change may come to ask again. A lasting fault has its own banner.
        if (++failures <= RETRIES) isOwed = true;
      }
      await new Promise((done) => setTimeout(done, Math.max(milliseconds, 3 * (performance.now() - began))));
    }
    isBusy = false;
  };
}

export function toast(text, isBad = false) {
  if (!text) return;
  const line = Object.assign(document.createElement("p"), { textContent: text, className: isBad ? "bad" : "" });
  line.addEventListener("click", () => line.remove());
  one("#toasts").append(line);
  setTimeout(() => line.remove(), 4000 + 60 * text.length);
  return line;
}

// Shows a text or an error in the form, or else as a toast. An error's `lastsWhile` names the state that it is about.
export function complain(form, problem) {
  const text = problem.message ?? problem;
  const line = one(".problem", form) ?? toast(text, true);
  if (!line) return;
  line.textContent = text;
  line.dataset.lastsWhile = problem.lastsWhile ?? "";
}

// Removes the complaints about a state that has ended.
export function withdrawComplaints(state) {
  for (const line of all(`[data-lasts-while=${state}]`)) {
    if (line.matches(".problem")) line.textContent = "";
    else line.remove();
  }
}
