// The conversations that a person has had, as links to return to them.

import { at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { paged } from "./paged.js";
import { badge, muted, time } from "./widgets.js";

const WAITS = {
  user: ["your turn", "warn"],
  staff: ["with staff", "busy"],
  approver: ["awaiting approval", "busy"],
};

export const addressOf = (contextId) => at`#/playground?conversation=${contextId}`;

export function ownConversations({ client, contextId: current }, signal) {
  const entry = ({ contextId, title, updated, waitsFor }) =>
    h(
      "li",
      h(
        "a.clipped",
        { href: addressOf(contextId), "aria-current": contextId === current && "true" },
        title || "A conversation",
      ),
      h("div.row", muted(time(updated)), waitsFor && badge(...WAITS[waitsFor])),
    );
  return paged({
    name: "conversations",
    load: (before) => client.page("api/conversations", { before, limit: 8 }),
    draw: ({ items, next }) =>
      items.length > 0
        ? h("ol.entries", items.map(entry))
        : h("p.muted", next ? "There are more further back." : "There are no more to return to."),
    seconds: 30,
    signal,
  });
}
