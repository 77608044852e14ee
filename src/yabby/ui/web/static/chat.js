// Keeps a chat's blocks current, and the view at its end for as long as the owner leaves it there.

import { compose } from "./composer.js";
import { all, morph, morphChildren, one, parse, toast } from "./dom.js";
import { follow } from "./page.js";
import { load } from "./server.js";

const chat = one("#chat");
const blocks = one("#blocks");
const words = one("#words");
const root = document.documentElement;
let cursor = chat.dataset.cursor;
let isPinned = true;

const distanceToEnd = () => root.scrollHeight - root.scrollTop - innerHeight;

function toEnd() {
  isPinned = true;
  scrollTo(0, root.scrollHeight);
}

function show(news) {
  // A message can change the owner's language. A reload keeps the draft, but not files that have been picked for it.
  const isInOldLanguage = news.language && news.language !== document.documentElement.lang && !one("#picked > *");
  if (news.reload || isInOldLanguage) return location.reload();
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
  }
  if (news.state !== undefined) morphChildren(one("#state"), parse(news.state));
  if (news.blocks && chat.dataset.rename) rename();
}

// A new chat takes its name from its first message.
async function rename() {
  const address = chat.dataset.rename;
  chat.dataset.rename = "";
  try {
    const fresh = await load(address);
    document.title = one("title", fresh).textContent;
    morph(one("h1"), one("h1", fresh));
  } catch {
    chat.dataset.rename = address; // the next block tries again
  }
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
    watchTop();
  } catch (error) {
    button.disabled = false;
    toast(error.message, true);
  }
}

const nearTop = new IntersectionObserver((seen) => seen.forEach((each) => each.isIntersecting && showEarlier(each.target)), {
  rootMargin: "300px",
});

function watchTop() {
  nearTop.disconnect();
  const button = one(":scope > [data-earlier]", blocks);
  button?.addEventListener("click", () => showEarlier(button));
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

history.scrollRestoration = "manual";
const at = Number(chat.dataset.at);
const wanted = at && (all(":scope > .block", blocks).find((each) => Number(each.dataset.seq) >= at) ?? blocks.lastElementChild);
if (wanted) {
  isPinned = false;
  wanted.classList.add("wanted");
  wanted.scrollIntoView({ block: "center" });
} else {
  toEnd();
}
watchTop();
if (one("#composer")) compose(one("#composer"), tell);
follow(() => (cursor ? `${chat.dataset.events}&cursor=${cursor}` : "/events"), show);
