// A list that is read a page at a time, from its latest entry back.

import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { button } from "./widgets.js";

/** As `live`. `load` is given the `next` of the page before, and gives a page with its own. */
export function paged({ name, load, draw, seconds, signal }) {
  const turned = [];

  function turner(label, turn) {
    async function act() {
      turn();
      await list.refresh();
      if (!list.contains(document.activeElement)) list.querySelector(".actions > button")?.focus();
    }
    return button(label, act, { "aria-label": `${label} ${name}`, "data-key": `${label} ${name}` });
  }

  function withTurners(page) {
    const turners = [
      turned.length > 0 && turner("Newer", () => turned.pop()),
      page.next && turner("Older", () => turned.push(page.next)),
    ].filter(Boolean);
    return [draw(page), turners.length > 0 && h("div.actions", turners)];
  }

  const list = live({ load: () => load(turned.at(-1)), draw: withTurners, seconds, signal });
  return list;
}
