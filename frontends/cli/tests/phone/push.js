// A push service with one subscription, which shares no code with the hub's sender.

import assert from "node:assert/strict";
import { createECDH, createPublicKey, randomBytes, randomUUID } from "node:crypto";

import ece from "http_ece";
import { jwtVerify } from "jose";

import { serve } from "./loopback.js";

const DAY_IN_SECONDS = 24 * 60 * 60;

function publicKey(point) {
  const [x, y] = [1, 33].map((at) => point.toString("base64url", at, at + 32));
  return createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
}

export class PushService {
  /** The payload of each push that was accepted. */
  received = [];
  /** Why each other push was not. */
  refused = [];
  #receiver = createECDH("prime256v1");
  #auth = randomBytes(16).toString("base64url");
  #path = `/${randomUUID()}`;
  #sender;

  static async start() {
    const service = new PushService();
    service.#receiver.generateKeys();
    const server = await serve(async (request, body, response) => {
      try {
        service.received.push(await service.#open(request, body));
        response.writeHead(201).end();
      } catch (error) {
        service.refused.push(error);
        response.writeHead(400).end();
      }
    });
    return Object.assign(service, server);
  }

  /** Accepts pushes that are signed with this key, and returns the subscription as JSON. */
  subscribe(applicationServerKey) {
    this.#sender = Buffer.from(applicationServerKey);
    const keys = { auth: this.#auth, p256dh: this.#receiver.getPublicKey("base64url") };
    return { endpoint: this.url + this.#path, expirationTime: null, keys };
  }

  /** What would let anyone else push to the phone. */
  get secrets() {
    return [this.#auth, this.#path];
  }

  async #open({ method, url, headers }, body) {
    assert.equal(`${method} ${url}`, `POST ${this.#path}`);
    await this.#verify(headers.authorization);
    assert.equal(headers["content-encoding"], "aes128gcm");
    assert.match(headers.ttl, /^\d+$/);
    assert.match(headers.topic ?? "", /^[\w-]{0,32}$/);
    assert(body.length <= 4096, "a push service need not accept more than 4,096 bytes");
    const keys = { version: "aes128gcm", privateKey: this.#receiver, authSecret: this.#auth };
    return JSON.parse(ece.decrypt(body, keys));
  }

  /** RFC 8292, and Apple's rule on the subject. */
  async #verify(authorization) {
    const [, token, key] = authorization.match(/^vapid t=([\w.-]+), ?k=([\w-]+)$/);
    assert.equal(key, this.#sender.toString("base64url"));
    const expected = { algorithms: ["ES256"], audience: this.url, requiredClaims: ["exp", "sub"] };
    const { payload } = await jwtVerify(token, publicKey(this.#sender), expected);
    assert(payload.exp <= Date.now() / 1000 + DAY_IN_SECONDS, "the token lasts more than a day");
    assert.match(payload.sub, /^(mailto:|https:\/\/)(?!.*localhost)/);
  }
}
