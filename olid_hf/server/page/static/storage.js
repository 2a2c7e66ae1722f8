// The browser's own storage, as values under keys such as ["correction", post].

import { byId } from "./elements.js";

const STORE = "work";
// Storage belongs to one port. A cookie is shared by all, so it can say where the work is.
const COOKIE = "olid-hf-work-on-port-";

let database;
const openDatabase = () => new Promise((resolve, reject) => {
  const opening = indexedDB.open("olid-hf");
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
});

// If the browser refuses, the page says so and goes on from memory.
async function transact(mode, act) {
  try {
    const transaction = (await (database ??= openDatabase())).transaction(STORE, mode);
    const request = act(transaction.objectStore(STORE));
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    return request.result;
  } catch {
    byId("not-kept").hidden = false;
  }
}

// An array sorts after every other kind of key.
const under = (prefix) => IDBKeyRange.bound(prefix, [...prefix, []]);
const setCookie = (seconds) => {
  document.cookie = `${COOKIE}${location.port}=1; max-age=${seconds}; samesite=strict`;
};

export const get = (key) => transact("readonly", (store) => store.get(key));
export const getAll = async (prefix) => (await transact("readonly", (store) => store.getAll(under(prefix)))) ?? [];
export const remove = (prefix) => transact("readwrite", (store) => store.delete(under(prefix)));
export const hasFailed = () => !byId("not-kept").hidden;

export const put = (key, value) => putAll([[key, value]]);

export function putAll(entries) {
  setCookie(365 * 24 * 3600);
  return transact("readwrite", (store) => entries.map(([key, value]) => store.put(value, key)));
}

export function clear() {
  setCookie(0);
  return transact("readwrite", (store) => store.clear());
}

export const otherPortsWithWork = () => document.cookie.split("; ")
  .filter((cookie) => cookie.startsWith(COOKIE))
  .map((cookie) => String(parseInt(cookie.slice(COOKIE.length))))
  .filter((port) => port !== location.port);
