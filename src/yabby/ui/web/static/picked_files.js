// Keeps the content of the files that the owner has picked, so that it outlasts a change of page or a reload.

const KEPT_FOR = 7 * 86_400_000;
const inMemory = new Map();
const writing = new Set();

const done = (request) => new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }));

let opening;
async function inStore(work) {
  opening ??= done(Object.assign(indexedDB.open("yabby"), { onupgradeneeded: ({ target }) => target.result.createObjectStore("files") }));
  const transaction = (await opening).transaction("files", "readwrite");
  const request = work(transaction.objectStore("files"));
  await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
  return request.result;
}

// Returns what stands for the file in a draft. Its key begins with the time, so that old ones are one range.
export function keep(file) {
  const key = `${Date.now()}-${crypto.getRandomValues(new Uint32Array(1))}`;
  inMemory.set(key, file);
  writing.add(key);
  inStore((files) => {
    files.delete(IDBKeyRange.upperBound(`${Date.now() - KEPT_FOR}`));
    return files.put(file, key);
  }).then(() => writing.delete(key), () => {}); // a private window may refuse, and then leaving the page asks first
  return { key, name: file.name, size: file.size };
}

export const contentOf = async ({ key }) => inMemory.get(key) ?? inStore((files) => files.get(key)).catch(() => undefined);

export function discard({ key }) {
  inMemory.delete(key);
  writing.delete(key);
  inStore((files) => files.delete(key)).catch(() => {});
}

// Resolves once the files that have been picked so far are stored, or cannot be.
export const allStored = () => (writing.size ? inStore((files) => files.count()).catch(() => {}) : Promise.resolve());
export const isAnyOnlyInMemory = () => writing.size > 0;
