// Keyboard shortcuts.

import { h } from "../lib/dom.js";
import { dialog, facts } from "./widgets.js";

export function listenForKeys(sections) {
  let previous = "";
  addEventListener("keydown", (event) => {
    const typing = event.target.closest("input, textarea, select, dialog");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    const section = previous === "g" && sections.find((each) => each.key === event.key);
    previous = event.key;
    if (section) location.hash = `#/${section.path}`;
    else if (event.key === "?") showKeys(sections);
    else if (event.key === "/")
      document.querySelector("main :is([type=search], textarea)")?.focus();
    else return;
    event.preventDefault();
  });
}

export function showKeys(sections) {
  const keys = (...names) =>
    h(
      "span.row",
      names.map((name) => h("kbd", name)),
    );
  const list = facts([
    ...sections.map((each) => [each.title, keys("g", each.key)]),
    ["Search or write", keys("/")],
    ["Move through a trace", keys("↑", "↓")],
    ["These shortcuts", keys("?")],
  ]);
  return dialog("Keyboard shortcuts", list);
}
