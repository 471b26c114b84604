// What an approval covers. Every field is shown in full, since that is what will be granted.

import { h } from "../lib/dom.js";
import { badge, facts, muted } from "./widgets.js";

export function terms({ action, input, effects }) {
  return h(
    "div.terms",
    h("div", h("h3.label", "Action"), call(action, input)),
    h(
      "div",
      h("h3.label", "This allows only"),
      effects.map(({ skill, input, compensates }) =>
        call(
          skill,
          input,
          compensates !== undefined && badge("only to undo a change that cannot finish"),
        ),
      ),
      !effects.length && h("p.call", muted("That action, and no write by any other agent.")),
    ),
  );
}

export function fields(values) {
  const exact = (value) => (value && typeof value === "string" ? value : JSON.stringify(value));
  const names = Object.keys(values).sort();
  return facts(names.map((name) => [name, h("code", exact(values[name]))]));
}

function call(skill, input, remark) {
  return h("div.call", h("div.row", h("code.name", skill), remark), fields(input));
}
