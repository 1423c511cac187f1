// The app in a Chromium of a phone's size, found and worked by its accessible names.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";

import { PATIENCE, eventually } from "./waiting.js";

function findChromium() {
  const places = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  return places.find(existsSync) ?? assert.fail("chromium must be on the PATH");
}

/** Runs in the page. One line for each prompt, each piece of a reply and each tool call. */
function linesOf(articles) {
  return articles.flatMap((article) => {
    const speaker = article.ariaLabel;
    if (speaker.endsWith(" message")) return `${speaker}: ${article.firstChild.textContent}`;
    const parts = speaker === "Agent" ? [...article.children] : [article];
    return parts.map((part) =>
      part.dataset.state ? `Tool: ${part.dataset.state}` : `${speaker}: ${part.textContent.trim()}`,
    );
  });
}

export class Phone {
  /** Uncaught exceptions, and whatever the content security policy had to stop. */
  faults = [];
  /** What each session, by its URL, was last seen to hold. */
  transcripts = new Map();

  /** A profile on disk, because Chromium installs nothing from a private window. */
  static async start(profile, hubUrl) {
    const context = await chromium.launchPersistentContext(profile, {
      executablePath: findChromium(),
      args: ["--disable-gpu"],
      baseURL: hubUrl,
      viewport: { width: 390, height: 844 },
      isMobile: true,
      hasTouch: true,
      reducedMotion: "reduce",
      permissions: ["notifications"],
    });
    context.setDefaultTimeout(PATIENCE);
    // With only loopback, Chromium would tell the app that the phone is offline.
    await context.addInitScript(() => Object.defineProperty(navigator, "onLine", { value: true }));
    return new Phone(context.pages()[0]);
  }

  /** Runs `steps` while the requests that match `url` meet `fate`, which by default loses them. */
  async losing(url, steps, fate = (route) => route.abort()) {
    await this.page.route(url, fate);
    await steps();
    await this.page.unroute(url);
  }

  /** As `losing`, but the requests arrive and it is their answers that are lost. */
  losingAnswers(url, steps) {
    return this.losing(url, steps, (route) =>
      route
        .fetch()
        .then(() => route.abort())
        .catch(() => {}),
    );
  }

  async reads(text) {
    await this.page.getByText(text).first().waitFor();
  }

  constructor(page) {
    this.page = page;
    page.on("pageerror", (error) => this.faults.push(error.stack));
    page.on("console", (message) => {
      if (/Content.Security.Policy/i.test(message.text())) this.faults.push(message.text());
    });
  }

  find(role, name) {
    return this.page.getByRole(role, { name, exact: true });
  }

  tap(role, name) {
    return this.find(role, name).tap();
  }

  type(name, text) {
    return this.find("textbox", name).fill(text);
  }

  /** Waits for an element, and for it to hold each of the texts. */
  async sees(role, name, ...texts) {
    const holding = (element, text) => element.filter({ hasText: text });
    await texts.reduce(holding, this.find(role, name)).waitFor();
  }

  async seesNo(role, name) {
    await this.find(role, name).waitFor({ state: "detached" });
  }

  /** Waits for the banner about connections to go. */
  connected() {
    return this.find("status", "Connection")
      .filter({ hasNotText: /./ })
      .waitFor({ state: "attached" });
  }

  token() {
    return this.page.evaluate(() => JSON.parse(localStorage.token));
  }

  async openTab(name) {
    await this.page.goto("/#/sessions");
    await this.tap("link", name);
    await this.sees("heading", name);
  }

  /** Starts a session with a prompt, and returns its URL. */
  async begin(prompt, agent) {
    await this.page.goto("/#/sessions");
    await this.tap("button", "New session");
    if (agent) await this.tap("radio", agent);
    await this.tap("button", /^shop on /);
    await this.page.waitForURL(/#\/sessions\/./);
    await this.send(prompt);
    return this.page.url();
  }

  async send(prompt) {
    await this.type("Message", prompt);
    await this.tap("button", "Send");
  }

  /** Waits for a permission card that holds each of the texts. */
  isAsked(...texts) {
    return this.sees("region", "Permission request", ...texts);
  }

  async allow(...texts) {
    await this.isAsked(...texts);
    await this.tap("button", "Allow once");
  }

  async deny(text, reason = "") {
    await this.isAsked(text);
    await this.tap("button", "Deny");
    await this.type("Reason", reason);
    await this.tap("button", "Confirm deny");
  }

  /**
   * Waits for the open session to have this status and exactly these lines. Any status but
   * "Needs you" means that no card is left.
   */
  async shows(status, lines) {
    await eventually(async () => {
      const seen = {
        lines: await this.lines(),
        // Read second, or the Idle from before a quick turn would pass for its end.
        status: await this.find("status", "Session status").textContent(),
        cards: await this.find("region", /^(Permission request|Question)$/).count(),
      };
      assert.deepEqual(seen, { status, lines, cards: status === "Needs you" ? 1 : 0 });
    });
    this.transcripts.set(this.page.url(), { status, lines });
  }

  lines() {
    return this.find("log", "Conversation").getByRole("article").evaluateAll(linesOf);
  }

  /** Closes the app. */
  async pocket() {
    await this.page.goto("about:blank");
  }

  async devtools() {
    return this.page.context().newCDPSession(this.page);
  }

  close() {
    return this.page.context().close();
  }
}
