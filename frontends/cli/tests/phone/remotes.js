// Servers for the project's `origin.git` that want credentials: one over SSH and one over HTTPS.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";

import ssh from "ssh2";

/** Each gives its address, the git settings that reach it, those that also sign in, and `close`. */
export async function overSsh(folder) {
  const [host, user] = [0, 1].map(() => ssh.utils.generateKeyPairSync("ecdsa", { bits: 256 }));
  const allowed = ssh.utils.parseKey(user.public);
  const server = new ssh.Server({ hostKeys: [host.private] }, (client) => {
    client.on("error", () => {});
    client.on("authentication", (attempt) => {
      const { method, key, blob, signature, hashAlgo } = attempt;
      const isKey = method === "publickey" && key.data.equals(allowed.getPublicSSH());
      if (isKey && (!signature || allowed.verify(blob, signature, hashAlgo) === true))
        attempt.accept();
      else attempt.reject(["publickey", "password"]);
    });
    client.on("session", (accept) =>
      accept().on("exec", (accept, _, { command }) => {
        const [channel, service] = [accept(), command.match(/^git-(\w+-pack) /)[1]];
        const git = spawn("git", [service, join(folder, "origin.git")]);
        channel.pipe(git.stdin);
        git.stdout.pipe(channel, { end: false });
        git.on("close", (code) => (channel.exit(code), channel.end()));
      }),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  writeFileSync(join(folder, "known"), `[127.0.0.1]:${port} ${host.public}\n`);
  writeFileSync(join(folder, "key"), user.private, { mode: 0o600 });
  const command = `ssh -F none -o UserKnownHostsFile='${folder}/known' -o IdentitiesOnly=yes -i '${folder}/`;
  return {
    url: `ssh://git@127.0.0.1:${port}/origin.git`,
    reaching: ["core.sshCommand", `${command}none'`],
    signingIn: ["core.sshCommand", `${command}key'`],
    close: () => server.close(),
  };
}

export async function overHttps(folder) {
  const [key, cert, saved] = ["tls.key", "tls.crt", "credentials"].map((name) =>
    join(folder, name),
  );
  const subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  const request = `req -x509 -newkey rsa:2048 -nodes -days 1 ${subject}`.split(" ");
  execFileSync("openssl", [...request, "-keyout", key, "-out", cert], { stdio: "ignore" });
  const tls = { key: readFileSync(key), cert: readFileSync(cert) };
  const server = createServer(tls, async (request, response) => {
    const input = await buffer(request);
    if (request.headers.authorization !== `Basic ${btoa("ada:sesame")}`) {
      return response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
    }
    const [PATH_INFO, QUERY_STRING = ""] = request.url.split("?");
    const env = {
      PATH: process.env.PATH,
      PATH_INFO,
      QUERY_STRING,
      CONTENT_TYPE: request.headers["content-type"] ?? "",
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROJECT_ROOT: folder,
      REMOTE_USER: "ada",
      REQUEST_METHOD: request.method,
    };
    const output = execFileSync("git", ["http-backend"], { env, input });
    const end = output.indexOf("\r\n\r\n");
    const type = output.toString("latin1", 0, end).match(/^Content-Type: (\S+)/m)[1];
    response.writeHead(200, { "content-type": type }).end(output.subarray(end + 4));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${server.address().port}`;
  writeFileSync(saved, `https://ada:sesame@${host}\n`);
  return {
    url: `https://${host}/origin.git`,
    reaching: ["http.sslCAInfo", cert],
    signingIn: ["credential.helper", `store --file '${saved}'`],
    close: () => server.close().closeAllConnections(),
  };
}
