// The service worker. It serves one whole version of the app from a cache, and shows pushes.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

// The hub fills in these two, so any change to the app changes this file.
const CACHE = "app-" + '__VERSION__';
/** @type {string[]} */
const FILES = JSON.parse('__FILES__');

worker.addEventListener("install", (event) => {
  const requests = [...new Set(["/", ...FILES])].map((url) => new Request(url, { cache: "reload" }));
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(requests)));
});

// A new version waits until the page asks for it, so that no page runs a mixture of two.
worker.addEventListener("message", (event) => {
  if (event.data === "activate") worker.skipWaiting();
});

worker.addEventListener("activate", (event) => event.waitUntil(takeOver()));

worker.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  if (event.request.method !== "GET" || origin !== location.origin || !(pathname === "/" || FILES.includes(pathname))) return;
  event.respondWith(caches.match(pathname, { cacheName: CACHE }).then((cached) => cached ?? fetch(event.request)));
});

worker.addEventListener("push", (event) => event.waitUntil(notify(event.data)));

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openApp(event.notification.data));
});

async function takeOver() {
  const old = (await caches.keys()).filter((name) => name !== CACHE);
  await Promise.all(old.map((name) => caches.delete(name)));
  await worker.clients.claim();
}

/** Shows even a push that cannot be read, because Safari ends a subscription whose pushes show nothing. @param {PushMessageData | null} data */
function notify(data) {
  const { kind, title, body, tag, url } = payload(data);
  const options = {
    body,
    tag,
    renotify: Boolean(tag) && kind !== "progress",
    silent: kind === "progress",
    icon: "/icons/icon-192.png",
    badge: "/icons/badge.png",
    // Only the fragment is kept, so a tap cannot lead out of the app.
    data: /#.*/.exec(url ?? "")?.[0] ?? "#/sessions",
  };
  return worker.registration.showNotification(title || "Stash", options);
}

/** @type {(data: PushMessageData | null) => Record<string, string | undefined>} */
function payload(data) {
  try {
    return data?.json() ?? {};
  } catch {
    return {};
  }
}

/** @param {string} fragment */
async function openApp(fragment) {
  const [page] = await worker.clients.matchAll({ type: "window" });
  if (!page) return worker.clients.openWindow(`/${fragment}`);
  page.postMessage(fragment);
  return page.focus();
}
