// Parts of a page that load, fail and keep up to date in the same way everywhere.

import { button, empty } from "../parts/widgets.js";
import { Refusal } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { sentence } from "./format.js";

export function pause(seconds) {
  return new Promise((resolve) => setTimeout(resolve, seconds * 1000));
}

/** Runs `work` now, and again after each pause while the tab can be seen. */
export async function every(seconds, work, signal) {
  await work();
  while (true) {
    await pause(seconds);
    if (signal?.aborted) return;
    if (!document.hidden) await work();
  }
}

/**
 * An element that shows `draw(await load())`, and has a `refresh()`. With `seconds` it also
 * refreshes itself until `signal` aborts. If a later load fails, what it had stays, with a notice.
 */
export function live({ load, draw, seconds, signal }) {
  const notice = h("p.notice.warn", { role: "status" });
  const body = h("div.stack", h("div.skeleton", { role: "status", "aria-label": "Loading" }));
  let shown = null;
  let turn = 0;

  async function refresh() {
    const mine = ++turn;
    try {
      const loaded = await load();
      if (mine !== turn) return;
      fill(notice);
      if (shown !== (shown = JSON.stringify(loaded))) redraw(body, () => draw(loaded));
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error);
      if (mine !== turn) return;
      const passing = error.status === 0 || error.status === 429 || error.status >= 500;
      if (shown && passing)
        return fill(notice, sentence(error.message), " This may be out of date.");
      shown = null;
      fill(body, failure(error, refresh));
    }
  }

  if (seconds) every(seconds, refresh, signal);
  else refresh();
  return Object.assign(h("div.stack", notice, body), { refresh });
}

function failure(error, retry) {
  const why = sentence(error.message);
  if (error.status === 403) return empty("lock", "You cannot see this", why);
  if (error.status === 404) return empty("search", "Not found", why);
  const again = button("Try again", retry, { "data-key": "retry" });
  return h("div.bad", { role: "alert" }, empty("warning", "This did not load", why, again));
}
