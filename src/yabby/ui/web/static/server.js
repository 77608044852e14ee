// Requests to the gateway, and the stream of events from it.

import { one, parse } from "./dom.js";

const PROOF = "yabby-proof";
const SILENCE = 40_000; // the gateway sends something every 15 seconds
const LONGEST_PAUSE = 5_000;

// The gateway puts the key into the links and pictures of its pages. This is for the addresses that scripts use.
export function withKey(address) {
  const { key } = document.documentElement.dataset;
  return key ? address.replace(/^[^#]*/, (before) => `${before}${before.includes("?") ? "&" : "?"}key=${key}`) : address;
}

async function ask(address, options) {
  try {
    return await fetch(address, options);
  } catch {
    throw new Error(document.body.dataset.unreachable);
  }
}

export async function load(address) {
  const answer = await ask(withKey(address));
  if (answer.status === 401 && !one("#editor")) location.reload();
  const content = parse(await answer.text());
  if (!answer.ok) throw new Error(one("#cause", content)?.textContent ?? document.body.dataset.unreachable);
  return content;
}

export async function post(address, body = {}) {
  const answer = await ask(address, {
    method: "POST",
    headers: { "X-Yabby-Proof": localStorage.getItem(PROOF) ?? "" },
    body: body instanceof Blob ? body : JSON.stringify(body),
  });
  const fields = await answer.json().catch(() => null);
  if (!fields || !answer.ok) throw new Error(fields?.error?.message ?? document.body.dataset.unreachable);
  return fields;
}

// A browser keeps only six connections to a host, so a tab that is out of sight lets go of its own.
export function listen(address, onNews, onLost) {
  let source;
  let timer;
  let failures = 0;

  function close() {
    source?.close();
    clearTimeout(timer);
  }

  function lost() {
    close();
    one("#offline").hidden = failures === 0;
    onLost();
    timer = setTimeout(open, Math.min(LONGEST_PAUSE, 250 * 2 ** failures++));
  }

  function open() {
    close();
    if (document.hidden) return;
    source = new EventSource(withKey(address()));
    timer = setTimeout(lost, SILENCE);
    source.onerror = lost;
    source.onmessage = (event) => {
      clearTimeout(timer);
      timer = setTimeout(lost, SILENCE);
      failures = 0;
      one("#offline").hidden = true;
      onNews(JSON.parse(event.data));
    };
  }

  document.addEventListener("visibilitychange", open);
  addEventListener("online", open);
  addEventListener("offline", lost);
  addEventListener("pagehide", close);
  addEventListener("pageshow", (event) => event.persisted && open());
  open();
}
