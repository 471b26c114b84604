// What a tool server has changed since it was pinned, for its team to read and accept.

import { api, at, unreachable } from "../lib/api.js";
import { deliberate } from "../lib/deliberate.js";
import { difference, parseExactly, written } from "../lib/difference.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { live } from "../lib/live.js";
import { badge, button, card, muted, toast } from "./widgets.js";

const MOST = 10;
const MARKS = { "-": "del.bad", "+": "ins.good", " ": "span" };

/** It never refreshes by itself, so that a change is not replaced while someone is reading it. */
export function toolChanges(server, whenAccepted) {
  const path = at`api/agents/${server}/changes`;
  const load = () => api.fetch(path).then((reply) => reply.text().then(parseExactly, unreachable));
  const again = button("Look again", () => list.refresh());

  async function accept({ id }) {
    try {
      await api.post(path, { ids: [id] });
      toast("Accepted");
    } catch (error) {
      if (error.status !== 409) throw error;
      toast("Nothing was accepted: that change is no longer the one that waits.", "bad");
    }
    again.focus();
    await Promise.all([list.refresh(), whenAccepted()]);
  }

  function draw({ changes }) {
    if (!changes.length) return muted("No change was waiting when you last looked.");
    return [
      h(
        "p.muted",
        "The server wrote this text, and models will read it. Accept only what you trust.",
      ),
      changes.slice(0, MOST).map((each) => change(each, accept)),
      changes.length > MOST &&
        muted(`${plural(changes.length - MOST, "more change")} will follow.`),
    ];
  }

  const list = live({ load, draw });
  return card(["Changed definitions", again], list);
}

function change(shown, accept) {
  const { tool, pinned, listed } = shown;
  const name = tool === null ? "its instructions" : written(tool);
  const lines = difference(pinned ?? undefined, listed);
  return h(
    "div.stack.tight",
    { role: "group", "aria-label": `Change to ${name}` },
    h("div.row", h("code.name", name), badge(pinned === null ? "new" : "changed", "warn")),
    h(
      "pre.difference",
      lines.map(([sign, text]) => h(MARKS[sign], `${sign} ${text}`)),
    ),
    h(
      "div.actions",
      deliberate(button("Accept this change", () => accept(shown), { class: "primary" })),
    ),
  );
}
