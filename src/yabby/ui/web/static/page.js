// What every page does: keeping itself current, forms, and folds whose content comes when they open.

import { all, morph, morphChildren, one, paced, toast } from "./dom.js";
import { listen, load, post, withKey } from "./server.js";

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

async function refreshNow() {
  const fresh = await load(document.body.dataset.refresh);
  for (const region of all("[data-live]", fresh)) morph(document.getElementById(region.id), region);
  await Promise.all(all("details[data-load][open]").filter(isStale).map(fill));
  noteVisit();
}

export const refresh = paced(refreshNow, 500);

export function follow(address = () => "/events", onNews = () => {}) {
  listen(
    address,
    (news) => {
      onNews(news);
      if (news.stale) refresh();
    },
    refresh, // which finds out whether the login has ended
  );
}

function remember(name, value) {
  document.cookie = `${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

function noteVisit() {
  const seen = one("[data-seen]")?.dataset.seen;
  if (seen) remember("yabby-seen", seen);
}

export function complain(form, text) {
  const line = one(".problem", form);
  if (line) line.textContent = text;
  else toast(text, true);
}

async function submit(form, button) {
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const fields = Object.fromEntries(new FormData(form, button));
  form.ariaBusy = "true";
  complain(form, "");
  try {
    const answer = await post(form.getAttribute("action"), fields);
    if (answer.go) return location.assign(withKey(answer.go));
    toast(answer.told);
    await refreshNow().catch(() => {});
    form.reset();
    describeProvider(form);
  } catch (error) {
    complain(form, error.message);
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

function describeProvider(form) {
  const option = one("select[name=provider]", form)?.selectedOptions[0];
  if (!option) return;
  const { model, site, address = "", example = "" } = option.dataset;
  Object.assign(form.elements.address, { value: address, placeholder: example });
  Object.assign(form.elements.model, { placeholder: model, required: !model });
  Object.assign(one("[data-key-site] a", form), { href: `https://${site}/`, textContent: site });
  one("[data-key-site]", form).hidden = !site;
}

async function showSignInLink(form) {
  complain(form, "");
  try {
    const { link } = await post(form.getAttribute("action"), { provider: form.elements.provider.value, sign_in: true });
    one("[data-sign-in-steps] a", form).href = link;
    one("[data-sign-in-steps] > div", form).hidden = false;
  } catch (error) {
    complain(form, error.message);
  }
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
  if (target.closest("[data-sign-in]")) showSignInLink(target.closest("form"));
  if (target.closest("[data-copy]")) copy(target.closest("[data-copy]"));
});

document.addEventListener("change", ({ target }) => {
  if (target.name === "provider") {
    target.form.elements.model.value = "";
    describeProvider(target.form);
  } else if ("submits" in target.dataset) {
    target.form.requestSubmit();
  } else if (target.dataset.cookie) {
    remember(target.dataset.cookie, target.value);
    location.reload();
  }
});

all(".key-form").forEach(describeProvider);
noteVisit();
