// Turns Web Push on and off for this browser. Only a click ever makes the browser ask for permission.

import { one, toast } from "./dom.js";
import { post } from "./server.js";

const CHOICE = "yabby-push";
const ENDPOINT = "yabby-push-endpoint";
const root = document.documentElement;
const isSupported = "serviceWorker" in navigator && "PushManager" in window && "Notification" in window;

const isSubscribed = () => "hasPush" in one("#navigation").dataset;
const registered = async () => (isSupported ? navigator.serviceWorker.getRegistration("/") : undefined);

function state() {
  if (!isSecureContext) return "insecure";
  // Only Safari on an iPhone or iPad has `standalone` and a touch screen. It has push only on the home screen.
  if (!isSupported) return navigator.standalone === false && navigator.maxTouchPoints ? "install" : "unsupported";
  if (Notification.permission === "denied") return "blocked";
  return isSubscribed() && Notification.permission === "granted" ? "on" : "off";
}

// The styles show each element whose data-if-push names this state.
export function showPushState() {
  root.dataset.push = state();
  root.toggleAttribute("data-push-chosen", localStorage.getItem(CHOICE) !== null);
}

async function subscribe() {
  const { key } = await post("/push/key");
  await navigator.serviceWorker.register("/static/service-worker.js", { scope: "/" });
  const { pushManager } = await navigator.serviceWorker.ready;
  await (await pushManager.getSubscription())?.unsubscribe(); // it may be for another key, or have lapsed
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  await post("/push/subscribe", subscription.toJSON());
  localStorage.setItem(ENDPOINT, subscription.endpoint);
}

async function turnOn() {
  if ((await Notification.requestPermission()) !== "granted") return;
  await subscribe();
  localStorage.setItem(CHOICE, "on");
}

async function turnOff() {
  localStorage.setItem(CHOICE, "off");
  if (isSubscribed()) await post("/push/unsubscribe");
  await (await (await registered())?.pushManager.getSubscription())?.unsubscribe();
}

// After a new login, or when the browser has replaced its subscription, the owner's choice still stands.
async function renew() {
  if (!isSupported || localStorage.getItem(CHOICE) !== "on" || Notification.permission !== "granted") return;
  const subscription = await (await registered())?.pushManager.getSubscription();
  if (!isSubscribed() || subscription?.endpoint !== localStorage.getItem(ENDPOINT)) await subscribe();
}

// Takes the notifications of what has been read off this device.
export async function closeNotifications(isRead) {
  for (const each of (await (await registered())?.getNotifications()) ?? []) if (isRead(each)) each.close();
}

document.addEventListener("click", async ({ target }) => {
  const choice = target.closest("[data-set-push]")?.dataset.setPush;
  if (!choice) return;
  try {
    await (choice === "on" ? turnOn() : turnOff());
  } catch (error) {
    toast(`${document.body.dataset.noPush} ${error.message}`, true);
  }
  showPushState();
});

showPushState();
renew().catch(() => {}); // Settings then shows that they are off
