// What every page does: keeping itself current, forms, and folds whose content comes when they open.

import { all, complain, morph, morphChildren, one, paced, toast, withdrawComplaints } from "./dom.js";
import { showMatches } from "./highlight.js";
import "./key_form.js";
import { showNotifications } from "./notifications.js";
import "./outgoing.js";
import { presence } from "./presence.js";
import { listen, load, post, withKey } from "./server.js";

const POLL_HIDDEN_EVERY = 10_000;
const POLL_WATCHED_EVERY = 3_000;

const loadedFrom = new WeakMap();

async function fill(fold) {
  const address = fold.dataset.load;
  const content = one(":scope > .opened", fold);
  loadedFrom.set(fold, address);
  try {
    const fresh = await load(address);
    if (loadedFrom.get(fold) === address) morphChildren(content, fresh);
  } catch (error) {
    loadedFrom.delete(fold);
    if (!content.children.length) content.textContent = error.message;
  }
}

const isStale = (fold) => loadedFrom.get(fold) !== fold.dataset.load || "follows" in fold.dataset;

// Replaces each live region of the page with the one of the same id at that address.
async function update(address) {
  const fresh = await load(address);
  for (const region of all("[data-live]", fresh)) {
    const old = document.getElementById(region.id);
    if (old) morph(old, region);
  }
  showNotifications();
  if (!one("#halted form")) withdrawComplaints("halted");
}

async function refreshNow() {
  if (document.hidden) return update(document.body.dataset.sidebar); // for the count in the tab's title
  await update(document.body.dataset.refresh);
  await Promise.all(all("details[data-load][open]").filter(isStale).map(fill));
  noteVisit();
}

export const refresh = paced(refreshNow, 500);

export function follow(address = () => "/events", onNews = () => {}) {
  listen(
    () => `${address()}${address().includes("?") ? "&" : "?"}${presence()}`,
    (news) => {
      onNews(news);
      if (news.stale) refresh();
    },
    refresh, // which finds out whether the login has ended
  );
  setInterval(() => document.hidden && refresh(), POLL_HIDDEN_EVERY); // a hidden tab has no stream
  const watch = paced(() => update(document.body.dataset.watch), 0);
  setInterval(() => !document.hidden && document.body.dataset.watch && watch(), POLL_WATCHED_EVERY);
}

function remember(name, value) {
  document.cookie = `${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

function noteVisit() {
  const seen = one("[data-seen]")?.dataset.seen;
  if (seen) remember("yabby-seen", seen);
}

// Resolves when the last form has its answer, and is true if that leads to another page.
export let isLeaving = Promise.resolve(false);
// A page that the browser has kept for Back is in use again.
addEventListener("pageshow", ({ persisted }) => persisted && (isLeaving = Promise.resolve(false)));

async function submit(form, button) {
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const fields = Object.fromEntries(new FormData(form, button));
  form.ariaBusy = "true";
  complain(form, "");
  try {
    const posted = post(form.getAttribute("action"), fields);
    isLeaving = posted.then((answer) => Boolean(answer.go), () => false);
    const answer = await posted;
    if (sessionStorage.getItem("yabby-last-chat") === answer.deleted) sessionStorage.removeItem("yabby-last-chat");
    if (answer.go) return location.assign(withKey(answer.go));
    toast(answer.told);
    form.closest(":popover-open:not(#side)")?.hidePopover();
    await refreshNow().catch(() => {});
    form.reset();
  } catch (error) {
    complain(form, error);
  } finally {
    form.ariaBusy = null;
  }
}

async function copy(button) {
  const text = button.dataset.copy || one("pre", button.closest("figure")).textContent;
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Plain HTTP from another device has no clipboard object.
    const field = Object.assign(document.createElement("textarea"), { value: text });
    button.after(field);
    field.select();
    document.execCommand("copy");
    field.remove();
  }
  toast(document.body.dataset.copied);
}

document.addEventListener(
  "toggle",
  ({ target }) => target.matches("details[data-load][open]") && isStale(target) && fill(target),
  true,
);

document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
  event.preventDefault();
  submit(event.target, event.submitter);
});

document.addEventListener("formdata", ({ target, formData }) => {
  const { key } = document.documentElement.dataset;
  if (key && target.getAttribute("method") !== "post") formData.set("key", key);
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) one(opener.getAttribute("href")).open = true;
  if (target.closest("[data-copy]")) copy(target.closest("[data-copy]"));
});

document.addEventListener("change", ({ target }) => {
  if ("submits" in target.dataset) {
    target.form.requestSubmit();
  } else if (target.dataset.cookie) {
    remember(target.dataset.cookie, target.value);
    location.reload();
  }
});

// A link with data-returns leads back to where the owner was in a chat. "last" means whichever chat that was.
document.addEventListener(
  "click",
  ({ target }) => {
    const link = target.closest("[data-returns]");
    const last = sessionStorage.getItem("yabby-last-chat");
    if (link?.dataset.returns === "last" && last) link.href = withKey(last);
    if (link) sessionStorage.setItem("yabby-return-to-chat", "1");
  },
  true,
);

// The service worker says when a push has come, or has been clicked.
navigator.serviceWorker?.addEventListener("message", ({ data }) => (data.address ? location.assign(withKey(data.address)) : refresh()));

if (one("[data-mark]#line")) showMatches(one("#line"), one("#line").dataset.mark);
showNotifications();
noteVisit();
