// Tells the owner what waits for them: a count in the tab's title and on the app's icon, and a toast for each new thing.

import { all, one } from "./dom.js";
import { isAttended, onInput, reportPresenceSoon } from "./presence.js";
import { closeNotifications, showPushState } from "./push.js";

const SHOWN = "yabby-toasts-shown";
const LINGER = 10_000; // after the owner's next input, so that a toast waits for one who has stepped away
const MAX_TOASTS = 3;

const toasts = () => all("#toasts > [data-id]");

function add(link) {
  const toast = one("#toast").content.firstElementChild.cloneNode(true);
  toast.dataset.id = link.dataset.id;
  toast.prepend(link.cloneNode(true));
  one("button", toast).addEventListener("click", () => toast.remove());
  one("#toasts").append(toast);
  toasts().slice(0, -MAX_TOASTS).forEach((each) => each.remove());
  reportPresenceSoon();
}

export function showNotifications() {
  const count = Number(one("#navigation").dataset.count);
  document.title = `${count ? `(${count}) ` : ""}${one(".top h1").textContent} · yabby`;
  navigator.setAppBadge?.(count).catch(() => {});
  showPushState();

  const waiting = all("#notifications > a");
  const ids = waiting.map((each) => each.dataset.id);
  const openChat = one("#chat")?.dataset.address;
  for (const each of toasts()) if (!ids.includes(each.dataset.id)) each.remove();
  if (document.hidden) return;
  const shown = JSON.parse(sessionStorage.getItem(SHOWN) ?? "[]");
  for (const link of waiting.filter((each) => !shown.includes(each.dataset.id))) {
    if (link.dataset.address === openChat) reportPresenceSoon();
    else add(link);
  }
  sessionStorage.setItem(SHOWN, JSON.stringify([...new Set([...shown, ...ids])].slice(-100)));
  const isRead = ({ tag, data }) => tag !== "notice" && (!count || data?.address === openChat);
  if (isAttended()) closeNotifications(isRead).catch(() => {});
}

onInput(() => {
  for (const toast of toasts().filter((each) => !("leaving" in each.dataset))) {
    toast.dataset.leaving = "";
    setTimeout(() => (toast.matches(":hover, :focus-within") ? delete toast.dataset.leaving : toast.remove()), LINGER);
  }
});
