// Keeps a chat's blocks current, and the view at its end for as long as the owner leaves it there.

import { compose } from "./composer.js";
import { all, morph, morphChildren, one, parse, toast } from "./dom.js";
import { showMatches } from "./highlight.js";
import { follow, isLeaving } from "./page.js";
import { reloadUnasked } from "./presence.js";
import { load } from "./server.js";

const chat = one("#chat");
const blocks = one("#blocks");
const words = one("#words");
const root = document.documentElement;
const STALLED_AFTER = 5_000;
const FURTHEST_BACK = 40; // pages of earlier messages that are loaded to return to a place
const PLACE = `yabby-place ${chat.dataset.address}`;
let stallTimer;
let cursor = chat.dataset.cursor;
let isPinned = true;

const distanceToEnd = () => root.scrollHeight - root.scrollTop - innerHeight;

function toEnd() {
  isPinned = true;
  scrollTo(0, root.scrollHeight);
}

function show(news) {
  // A message can change the owner's language. A reload would start an upload again, or end a recording.
  const isBusy = one("#outgoing > *, #recording:not([hidden])");
  if (news.reload || (news.language && news.language !== root.lang && !isBusy)) {
    // Deleting this chat both asks for a reload and leads to another page. The reload would cancel that navigation.
    return isLeaving.then((leaves) => leaves || reloadUnasked());
  }
  for (const block of news.blocks ? [...parse(news.blocks).children] : []) {
    const old = document.getElementById(block.id);
    if (old) morph(old, block);
    else blocks.append(block);
  }
  cursor = news.cursor ?? cursor;
  if (news.words) {
    const fresh = [...parse(news.words.blocks.join("")).children];
    for (const stale of [...words.children].slice(news.words.from)) stale.remove();
    words.append(...fresh);
    watchForStall();
  }
  if (news.state !== undefined) showState(news.state);
}

function watchForStall() {
  clearTimeout(stallTimer);
  chat.classList.remove("is-stalled");
  if (words.children.length) stallTimer = setTimeout(() => chat.classList.add("is-stalled"), STALLED_AFTER);
}

// When a card goes, the focus that was on its button must not be left nowhere.
function showState(html) {
  const hadFocus = document.activeElement.matches("#state :focus-visible");
  morphChildren(one("#state"), parse(html));
  if (hadFocus && document.activeElement === document.body) one("#composer textarea")?.focus();
}

// A command's answer is in no journal, and goes with the page.
function tell(notices) {
  for (const text of notices) {
    const block = Object.assign(document.createElement("div"), { className: "block is-notice" });
    block.append(Object.assign(document.createElement("p"), { className: "notice verbatim", textContent: text }));
    blocks.append(block);
  }
  toEnd();
}

async function showEarlier(button) {
  if (button.disabled) return;
  button.disabled = true;
  try {
    const earlier = await load(button.dataset.earlier);
    const fromEnd = distanceToEnd();
    button.replaceWith(earlier);
    scrollBy(0, distanceToEnd() - fromEnd);
    return true;
  } catch (error) {
    button.disabled = false;
    toast(error.message, true);
  }
}

const goOnUp = async (button) => (await showEarlier(button)) && watchTop();
const nearTop = new IntersectionObserver((seen) => seen.forEach((each) => each.isIntersecting && goOnUp(each.target)), {
  rootMargin: "300px",
});

function watchTop() {
  nearTop.disconnect();
  const button = one(":scope > [data-earlier]", blocks);
  button?.addEventListener("click", () => goOnUp(button));
  if (button) nearTop.observe(button);
}

let lastTop = 0;
addEventListener("scroll", () => {
  isPinned = distanceToEnd() < 40 || (isPinned && root.scrollTop >= lastTop);
  lastTop = root.scrollTop;
  one("#newest")?.toggleAttribute("hidden", isPinned || distanceToEnd() < 300);
});
// What the owner opens must stay where it is.
chat.addEventListener("click", ({ target }) => {
  if (target.closest("summary")) isPinned = false;
});
const onResize = new ResizeObserver(() => {
  if (isPinned) toEnd();
  else isPinned = root.scrollHeight <= innerHeight;
});
[chat, one(".bottom")].forEach((each) => onResize.observe(each));
one("#newest")?.addEventListener("click", toEnd);

// The place is the first block in view and the folds that are open, or nothing if the owner is at the end.
function savePlace() {
  if (Number(chat.dataset.at)) return;
  const first = all(":scope > [id]", blocks).find((each) => each.getBoundingClientRect().bottom > 0);
  const open = all(":scope > [id]", blocks).flatMap((block) => all("details", block).flatMap((each, at) => (each.open ? [[block.id, at]] : [])));
  const place = !isPinned && first ? { id: first.id, top: first.getBoundingClientRect().top, open } : null;
  sessionStorage.setItem(PLACE, JSON.stringify(place));
}

async function returnTo({ id, top, open }) {
  isPinned = false;
  for (let pages = 0; !document.getElementById(id) && pages < FURTHEST_BACK; pages++) {
    const button = one(":scope > [data-earlier]", blocks);
    if (!button || !(await showEarlier(button))) break;
  }
  const block = document.getElementById(id);
  if (!block) return toEnd();
  for (const [owner, at] of open) all("details", document.getElementById(owner) ?? parse(""))[at]?.toggleAttribute("open", true);
  // Pictures and folds above it take their room only once they have loaded.
  const hold = new ResizeObserver(() => scrollBy(0, block.getBoundingClientRect().top - top));
  hold.observe(blocks);
  for (const name of ["wheel", "pointerdown", "keydown"]) addEventListener(name, () => hold.disconnect(), { once: true });
  setTimeout(() => hold.disconnect(), 2_000);
}

async function openAtFirst() {
  const at = Number(chat.dataset.at);
  const isReturning = "returning" in root.dataset || sessionStorage.getItem("yabby-return-to-chat");
  const place = isReturning && JSON.parse(sessionStorage.getItem(PLACE));
  const wanted = at && (all(":scope > .block", blocks).find((each) => Number(each.dataset.seq) >= at) ?? blocks.lastElementChild);
  sessionStorage.removeItem("yabby-return-to-chat");
  sessionStorage.setItem("yabby-last-chat", chat.dataset.address);
  if (wanted) {
    isPinned = false;
    wanted.classList.add("wanted");
    showMatches(wanted, chat.dataset.mark);
  } else if (place) {
    await returnTo(place);
  } else {
    toEnd();
  }
  watchTop();
  addEventListener("pagehide", savePlace);
}

history.scrollRestoration = "manual";
openAtFirst();
if (one("#composer")) compose(one("#composer"), tell);
follow(() => (cursor ? `${chat.dataset.events}&cursor=${cursor}` : "/events"), show);
