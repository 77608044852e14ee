// Requests to the gateway, and the stream of events from it.

import { one, parse, withdrawComplaints } from "./dom.js";

const PROOF = "yabby-proof";
const SILENCE = 40_000; // the gateway sends something every 15 seconds
const LONGEST_PAUSE = 5_000;

// The gateway puts the key into the links and pictures of its pages. This is for the addresses that scripts use.
export function withKey(address) {
  const { key } = document.documentElement.dataset;
  return key ? address.replace(/^[^#]*/, (before) => `${before}${before.includes("?") ? "&" : "?"}key=${key}`) : address;
}

const unreachable = () => Object.assign(new Error(document.body.dataset.unreachable), { lastsWhile: "unreachable" });
const proof = () => localStorage.getItem(PROOF) ?? "";

async function ask(address, options) {
  try {
    return await fetch(address, options);
  } catch {
    throw unreachable();
  }
}

export async function load(address) {
  const answer = await ask(withKey(address));
  if (answer.status === 401 && !one("#editor")) location.reload();
  const content = parse(await answer.text());
  if (!answer.ok) throw one("#cause", content) ? new Error(one("#cause", content).textContent) : unreachable();
  return content;
}

// Returns an answer's fields, or throws its error. A proxy's own error page has no fields.
function checked(isOk, fields) {
  if (isOk && fields) return fields;
  if (!fields?.error) throw unreachable();
  throw Object.assign(new Error(fields.error.message), { lastsWhile: fields.error.is_halt ? "halted" : "" });
}

export async function post(address, body = {}) {
  const answer = await ask(address, { method: "POST", headers: { "X-Yabby-Proof": proof() }, body: JSON.stringify(body) });
  return checked(answer.ok, await answer.json().catch(() => null));
}

// Posts a file. Unlike fetch, XMLHttpRequest says how many bytes have gone.
export async function upload(address, file, onProgress, signal) {
  signal.throwIfAborted();
  const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  request.open("POST", address);
  request.setRequestHeader("X-Yabby-Proof", proof());
  request.upload.onprogress = ({ loaded }) => onProgress(loaded);
  signal.addEventListener("abort", () => request.abort());
  await new Promise((ended) => {
    request.onloadend = ended;
    request.send(file);
  });
  return checked(request.status === 200, request.response);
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
    let isNew = true;
    source = new EventSource(withKey(address()));
    timer = setTimeout(lost, SILENCE);
    source.onerror = lost;
    source.onmessage = (event) => {
      clearTimeout(timer);
      timer = setTimeout(lost, SILENCE);
      const news = JSON.parse(event.data);
      // A request can fail while the stream holds. Its complaint then stays until the stream has been quiet for a while.
      if (isNew || !(news.stale || news.words)) withdrawComplaints("unreachable");
      [failures, isNew] = [0, false];
      one("#offline").hidden = true;
      onNews(news);
    };
  }

  document.addEventListener("visibilitychange", open);
  addEventListener("online", open);
  addEventListener("offline", lost);
  addEventListener("pagehide", close);
  addEventListener("pageshow", (event) => event.persisted && open());
  open();
}
