// Keeps asking the station how it stands, and shows the page that the address names.

import { LockedError, request, setToken, sleep } from "./api.js";
import { ask } from "./dialogs.js";
import { $, field, html } from "./dom.js";
import { showHeader } from "./header.js";
import * as history from "./history.js";
import * as jobs from "./jobs/page.js";
import * as line from "./line/page.js";
import * as setup from "./setup.js";

const POLL_MS = 250;
const STALE_MS = 1500;
const GIVE_UP_MS = 5000;

// A page has `update(now)`, where null means that nothing current is known, and `open()`.
const PAGES = { line, jobs, history, setup };
let page = line;
let now = null;
let askedAt = 0;

function show() {
  // Counted from the question, so that an answer that was long on its way is stale on arrival.
  const current = performance.now() - askedAt < STALE_MS ? now : null;
  showHeader(current);
  page.update(current);
}

function turn() {
  const name = Object.keys(PAGES).find((key) => location.hash === `#${key}`) ?? "line";
  for (const key of Object.keys(PAGES)) {
    $(`#${key}-page`).hidden = key !== name;
    $(`nav a[href="#${key}"]`).setAttribute("aria-current", key === name);
  }
  page = PAGES[name];
  if (now) page.open();
  show();
}

async function unlock(again) {
  const words = again ? "That is not this station's token." : "This station asks for its token.";
  const input = field("Token", {
    name: "token",
    type: "password",
    required: true,
    pattern: " *[!-~]+ *",
  });
  const answer = await ask("Unlock the console", [html("p", {}, words), input], "Unlock");
  if (answer) setToken(answer.token.trim());
  return Boolean(answer);
}

async function poll() {
  for (let tried = false; ; await sleep(POLL_MS)) {
    const asking = performance.now();
    try {
      const answer = await (
        await request("live", { signal: AbortSignal.timeout(GIVE_UP_MS) })
      ).json();
      if (!now) page.open(); // for the first time, or after a break
      [now, askedAt, tried] = [answer, asking, false];
    } catch (error) {
      now = null;
      if (error instanceof LockedError) tried = await unlock(tried);
    }
    show();
  }
}

addEventListener("hashchange", turn);
addEventListener("visibilitychange", show);
setInterval(show, POLL_MS);
turn();
poll();
