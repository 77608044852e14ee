// Sends the owner's messages, each chat's in order. The queue lasts as long as the tab, and every page goes on with it.
// What cannot be sent goes back to its chat's draft.

import { morphChildren, one, toast } from "./dom.js";
import { allStored, contentOf, discard, isAnyOnlyInMemory } from "./picked_files.js";
import { post, upload } from "./server.js";

const QUEUE = "yabby-outgoing";
const stored = (name, otherwise) => JSON.parse(sessionStorage.getItem(name)) ?? otherwise;

// A message is { id, chat, text, files }, where `chat` is the query that names its chat.
let queue = stored(QUEUE, []);
const sending = new Map(); // by chat: { message, controller, share }, where a share of 1 means handed over
let composer = null;
let isFollowingALink = false;
let hasLeft = false;

// A draft is { text, files, unconfirmed }. The last is a message that may have arrived although no answer did.
export const draftOf = (chat) => stored(`yabby-draft ${chat}`, { text: "", files: [] });

export function saveDraft(chat, draft) {
  sessionStorage.setItem(`yabby-draft ${chat}`, JSON.stringify(draft));
}

// `own` is { chat, onAnswer, onReturned }, for the chat that this page shows.
export function attachComposer(own) {
  composer = own;
}

function setQueue(messages) {
  sessionStorage.setItem(QUEUE, JSON.stringify(messages));
  queue = messages;
  show();
}

function show() {
  const rows = document.createDocumentFragment();
  for (const message of queue) {
    const current = sending.get(message.chat);
    const isFirst = queue.find((each) => each.chat === message.chat) === message;
    if (isFirst && !message.files.length) continue; // it takes no time
    const row = one("#outgoing-message").content.firstElementChild.cloneNode(true);
    row.id = `outgoing-${message.id}`;
    one(".clip", row).textContent = [...message.files.map((each) => each.name), message.text].filter(Boolean).join(" · ");
    one(isFirst ? "[data-queued]" : "progress", row).remove();
    if (isFirst && current?.share < 1) one("progress", row).value = current.share;
    one("button", row).disabled = isFirst && current?.share === 1;
    rows.append(row);
  }
  morphChildren(one("#outgoing"), rows);
}

// Puts messages back in front of their chat's draft.
function giveBack(chat, messages, { unconfirmed, error } = {}) {
  if (!messages.length) return;
  const draft = draftOf(chat);
  const text = [...messages, draft].map((each) => each.text).filter(Boolean).join("\n");
  saveDraft(chat, { text, files: [...messages, draft].flatMap((each) => each.files), unconfirmed: unconfirmed ?? draft.unconfirmed });
  setQueue(queue.filter((each) => !messages.includes(each)));
  if (composer?.chat === chat) composer.onReturned(error);
  else if (error) toast(`${document.body.dataset.notSent} ${error.message}`, true);
}

const waitingIn = (chat) => queue.filter((each) => each.chat === chat);

// Takes messages out of the queue, except one that has been handed over already. Returns whether it got them all.
function takeBack(chat, messages) {
  const current = sending.get(chat);
  const possible = messages.filter((each) => each !== current?.message || current.share < 1);
  if (possible.includes(current?.message)) current.controller.abort();
  giveBack(chat, possible);
  return possible.length === messages.length;
}

async function uploadFiles(message, current) {
  const total = message.files.reduce((sum, each) => sum + each.size + 1, 0);
  let done = 0;
  for (const file of message.files) {
    if (!file.path) {
      const content = await contentOf(file);
      if (!content) {
        message.files = message.files.filter((each) => each !== file);
        throw new Error(document.body.dataset.pickAgain.replace("{name}", () => file.name));
      }
      const address = `/chat/upload?${message.chat}&name=${encodeURIComponent(file.name)}`;
      const onProgress = (bytes) => {
        current.share = (done + bytes) / total;
        show();
      };
      file.path = (await upload(address, content, onProgress, current.controller.signal)).path;
      setQueue(queue);
    }
    done += file.size + 1;
  }
  current.controller.signal.throwIfAborted();
}

async function work(chat) {
  if (sending.has(chat)) return;
  for (let message; (message = waitingIn(chat)[0]); sending.delete(chat)) {
    const current = { message, controller: new AbortController(), share: 0 };
    sending.set(chat, current);
    try {
      await uploadFiles(message, current);
      current.share = 1;
      show();
      const { id, text, files } = message;
      const answer = await post(`/chat/send?${chat}`, { id, text, files: files.map((each) => each.path) });
      setQueue(queue.filter((each) => each !== message));
      files.forEach(discard);
      if (composer?.chat === chat) composer.onAnswer(answer.notices);
      else answer.notices.forEach((each) => toast(each));
    } catch (error) {
      await new Promise((later) => setTimeout(later, 100)); // leaving the page ends a request too, and is no failure
      if (hasLeft) return;
      const unconfirmed = current.share === 1 ? message : undefined;
      if (!current.controller.signal.aborted) giveBack(chat, waitingIn(chat), { unconfirmed, error });
    }
  }
}

// Splits a draft into messages. If it still begins with an unconfirmed one, that keeps its id, and is not taken twice.
function messagesOf(chat, { text, files, unconfirmed }) {
  const fresh = (words, more) => ({ id: crypto.getRandomValues(new Uint32Array(4)).join("-"), chat, text: words, files: more });
  const keys = unconfirmed?.files.map((each) => each.key) ?? [];
  const start = unconfirmed?.text.trim();
  const rest = text.trimStart().slice(start?.length);
  const hasItsWords = unconfirmed && text.trimStart().startsWith(start) && (!start || /^\s*$|^\s*\n/.test(rest));
  if (!hasItsWords || !keys.every((key) => files.some((each) => each.key === key))) return [fresh(text, files)];
  const otherFiles = files.filter((each) => !keys.includes(each.key));
  return rest.trim() || otherFiles.length ? [unconfirmed, fresh(rest.trim(), otherFiles)] : [unconfirmed];
}

export function send(chat, draft) {
  const isBehindOthers = waitingIn(chat).length > 0;
  const messages = messagesOf(chat, draft);
  setQueue([...queue, ...messages]);
  work(chat);
  if (isBehindOthers && !draft.files.length) sendIfStop(messages.at(-1)).catch(() => {}); // or else it goes in its turn
}

async function sendIfStop(message) {
  const { id, chat, text } = message;
  const answer = await post(`/chat/send?${chat}`, { id, text, only_if_stop: true });
  if (!answer.is_stop || !queue.includes(message)) return;
  // A message that has been handed over may start its turn after this stop, which then goes again, behind it.
  if (!takeBack(chat, waitingIn(chat).slice(0, waitingIn(chat).indexOf(message)))) return;
  setQueue(queue.filter((each) => each !== message));
  if (composer?.chat === chat) composer.onAnswer(answer.notices);
}

export async function stop(chat) {
  takeBack(chat, waitingIn(chat));
  return (await post(`/chat/stop?${chat}`)).notices;
}

// Cancel drops a message's files. Its words go back to the draft, with the messages behind it, which may refer to it.
one("#outgoing").addEventListener("click", ({ target }) => {
  const message = target.closest("button") && queue.find((each) => `outgoing-${each.id}` === target.closest("li").id);
  if (!message) return;
  message.files.forEach(discard);
  message.files = [];
  takeBack(message.chat, waitingIn(message.chat).slice(waitingIn(message.chat).indexOf(message)));
});

// Following one of the app's own links loses nothing, once the picked files are stored. Closing the tab would.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([target], [download])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  isFollowingALink = true;
  setTimeout(() => (isFollowingALink = false), 1_000);
  if (!isAnyOnlyInMemory()) return;
  event.preventDefault();
  allStored().then(() => location.assign(link.href));
});
addEventListener("beforeunload", (event) => {
  const isUploading = queue.some((message) => message.files.some((each) => !each.path));
  if (isAnyOnlyInMemory() || (isUploading && !isFollowingALink)) event.preventDefault();
});
addEventListener("pagehide", () => (hasLeft = true));
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  // The browser has kept this page for Back, and other pages have gone on with the queue meanwhile.
  [queue, hasLeft] = [stored(QUEUE, []), false];
  sending.clear();
  composer?.onReturned();
  resume();
});

function resume() {
  show();
  new Set(queue.map((each) => each.chat)).forEach(work);
}

resume();
