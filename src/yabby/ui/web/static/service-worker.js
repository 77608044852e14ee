// Shows each push as a notification, and opens its chat on a click. It answers no request, and caches nothing.

addEventListener("install", () => skipWaiting());

const openTabs = () => clients.matchAll({ type: "window", includeUncontrolled: true });

async function show({ id, title, text, address, count }) {
  // A push that is sent twice has the same tag, and so replaces the first.
  await registration.showNotification(title, { body: text, tag: id, icon: "/static/icon-192.png", data: { address } });
  for (const tab of await openTabs()) tab.postMessage({});
  if (count) await navigator.setAppBadge?.(count).catch(() => {});
}

async function open(address) {
  const [tab] = await openTabs();
  if (!tab) return clients.openWindow(address);
  tab.postMessage({ address });
  return tab.focus();
}

addEventListener("push", (event) => event.waitUntil(show(event.data.json())));

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data.address));
});
