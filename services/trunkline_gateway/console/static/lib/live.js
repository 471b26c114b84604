// Parts of a page that load, fail and keep up to date in the same way everywhere.

import { button, empty } from "../parts/widgets.js";
import { Refusal } from "./api.js";
import { fill, h, redraw } from "./dom.js";
import { clock, sentence } from "./format.js";

const SLOW_SECONDS = 3;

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

/** Gives what `load` does. Meanwhile, `whenSlow` is told if that is overdue. */
export async function timed(load, whenSlow) {
  const timer = setTimeout(whenSlow, SLOW_SECONDS * 1000, "The gateway is slow to answer.");
  try {
    return await load();
  } finally {
    clearTimeout(timer);
  }
}

/** Whether the same request may succeed later. Any other would only be refused, and audited, again. */
export const isPassing = ({ status }) => status === 0 || status === 429 || status >= 500;

/**
 * An element that shows `draw(await load())`, and has a `refresh()`. With `seconds` it also
 * refreshes itself, until `signal` aborts or it is refused. If a later load is slow or fails, what
 * it had stays, without its colours and with a notice.
 */
export function live({ load, draw, seconds, signal }) {
  const notice = h("p.notice.warn", { role: "status" });
  const body = h("div.stack", h("div.skeleton", { role: "status", "aria-label": "Loading" }));
  let shown = null;
  let loadedAt = 0;
  let refused = false;
  let turn = 0;

  function warn(why) {
    body.classList.toggle("stale", Boolean(why && shown));
    const age = shown ? ` This may be out of date: it is from ${clock(loadedAt)}.` : "";
    const text = why ? why + age : "";
    if (notice.textContent !== text) fill(notice, text); // or a screen reader says it again
  }

  async function refresh() {
    const mine = ++turn;
    try {
      const loaded = await timed(load, (why) => mine === turn && warn(why));
      if (mine !== turn) return;
      [loadedAt, refused] = [Date.now() / 1000, false];
      warn("");
      if (shown !== (shown = JSON.stringify(loaded))) redraw(body, () => draw(loaded));
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error);
      if (mine !== turn) return;
      refused = !isPassing(error);
      if (shown && !refused) return warn(sentence(error.message));
      shown = null;
      warn("");
      fill(body, failure(error, refresh));
    }
  }

  if (seconds) every(seconds, () => refused || refresh(), signal);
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
