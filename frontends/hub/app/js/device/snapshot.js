// Keeps the last known state and the last notes in IndexedDB, so that the app opens at once and without a network.
// It is only a copy, so a failure to read or write it is not reported.

/** @import { World } from "../state/world.js" */

/** Changed whenever the shape of `World` changes. */
const KEY = "world-1";
/** The app starts without a snapshot that takes longer than this. */
const PATIENCE_MS = 5000;

/** @type {<T>(request: IDBRequest<T>) => Promise<T>} */
const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Kept open, so that a save can still be made as the page closes. @type {IDBDatabase | undefined} */
let database;

function open() {
  const opening = indexedDB.open("stash");
  opening.onupgradeneeded = () => opening.result.createObjectStore("state");
  return settled(opening);
}

/** @type {<T>(mode: IDBTransactionMode, act: (store: IDBObjectStore) => IDBRequest<T>) => Promise<T | undefined>} */
async function transact(mode, act) {
  try {
    database ??= await open();
    const transaction = database.transaction("state", mode);
    const request = act(transaction.objectStore("state"));
    transaction.commit();
    return await settled(request);
  } catch {
    database = undefined;
    return undefined;
  }
}

/** @type {() => Promise<World | undefined>} */
export const loadSnapshot = () =>
  Promise.race([
    transact("readonly", (store) => store.get(KEY)),
    new Promise((resolve) => setTimeout(resolve, PATIENCE_MS)),
  ]);

/** @param {World} world */
export const saveSnapshot = (world) => transact("readwrite", (store) => store.put(world, KEY));

/** The keys of the copies, least recently fetched first. */
const COPIES = "copies";
const KEPT_COPIES = 500;

/** @type {(key: string) => Promise<any>} */
const read = (key) => transact("readonly", (store) => store.get(key));

/** @param {string} key */
export const loadCopy = (key) => saving.then(() => read(key));

let saving = Promise.resolve();
let erasures = 0;

/** Without a `value`, the copy is removed. @type {(key: string, value?: unknown) => void} */
export function saveCopy(key, value) {
  const since = erasures;
  saving = saving.then(async () => {
    /** @type {string[]} */
    const keys = [...((await read(COPIES)) ?? []).filter((/** @type {string} */ other) => other !== key), key];
    if (since !== erasures) return;
    await transact("readwrite", (store) => {
      if (value) store.put(value, key);
      for (const old of value ? keys.splice(0, keys.length - KEPT_COPIES) : keys.splice(-1)) store.delete(old);
      return store.put(keys, COPIES);
    });
  });
}

export const eraseSnapshot = () => {
  erasures++;
  return transact("readwrite", (store) => store.clear());
};
