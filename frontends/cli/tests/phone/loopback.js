// HTTP servers that a test runs for itself.

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

/** Serves on a free port. `answer` is given each request, its whole body and the response. */
export async function serve(answer) {
  const server = createServer(async (request, response) => {
    // A client that is killed leaves half a request.
    const body = await buffer(request).catch(() => undefined);
    if (body) await answer(request, body, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}
