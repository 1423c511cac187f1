// Keeps the last known state in IndexedDB, so that the app opens at once and without a network.
// It is only a copy, so a failure to read or write it is not reported.

/** @import { World } from "../state/world.js" */

/** Changed whenever the shape of `World` changes. */
const KEY = "world-1";

/** @type {<T>(request: IDBRequest<T>) => Promise<T>} */
const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** @type {<T>(mode: IDBTransactionMode, act: (store: IDBObjectStore) => IDBRequest<T>) => Promise<T | undefined>} */
async function transact(mode, act) {
  try {
    const opening = indexedDB.open("stash");
    opening.onupgradeneeded = () => opening.result.createObjectStore("state");
    const database = await settled(opening);
    return await settled(act(database.transaction("state", mode).objectStore("state"))).finally(() => database.close());
  } catch {
    return undefined;
  }
}

/** @type {() => Promise<World | undefined>} */
export const loadSnapshot = () => transact("readonly", (store) => store.get(KEY));

/** @param {World} world */
export const saveSnapshot = (world) => transact("readwrite", (store) => store.put(world, KEY));

export const eraseSnapshot = () => transact("readwrite", (store) => store.clear());
