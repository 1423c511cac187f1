// Keeps the last known state in IndexedDB, so that the app opens at once and without a network.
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

export const eraseSnapshot = () => transact("readwrite", (store) => store.clear());
