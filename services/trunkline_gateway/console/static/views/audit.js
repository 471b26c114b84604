// The audit log, newest first.

import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { live } from "../lib/live.js";
import { badge, card, empty, field, form, muted, table, view } from "../parts/widgets.js";

const PAGE = 100;
const FILTERS = { who: "User or agent", target: "Skill or agent", task: "Task id" };
const OUTCOMES = { "": "Any outcome", true: "Allowed", false: "Refused" };

const name = (id) => id.replace(/^user:/, "") || muted("unknown");
const COLUMNS = {
  Entry: (entry) => muted(entry.number),
  Time: (entry) => h("time", clock(Date.parse(entry.time) / 1000)),
  Who: (entry) => [
    name(entry.who),
    entry.for_whom !== entry.who && h("small", "for ", name(entry.for_whom)),
  ],
  Action: (entry) =>
    entry.task ? h("a", { href: at`#/tasks/${entry.task}` }, entry.action) : entry.action,
  Target: (entry) => h("code", entry.target),
  Outcome: (entry) => (entry.allowed ? badge("allowed", "good") : badge("refused", "bad")),
  Rule: (entry) => h("code", entry.rule),
};

export function audit({ query }) {
  const asked = Object.fromEntries(query);
  const address = (values) =>
    `#/audit?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;

  function draw(entries) {
    if (!entries.length) return empty("search", "No entry matches", "Names must be given in full.");
    const older = entries.length > PAGE && address({ ...asked, before: entries[PAGE - 1].number });
    return [
      card(null, table(entries.slice(0, PAGE), COLUMNS)),
      older && h("div.actions", h("a.button", { href: older }, "Older entries")),
    ];
  }

  function search(values) {
    if (location.hash === address(values)) list.refresh();
    else location.hash = address(values);
  }

  const list = live({
    load: () => api.get("api/audit", { before: Number.MAX_SAFE_INTEGER, ...asked }),
    draw,
  });
  const outcomes = Object.entries(OUTCOMES).map(([value, label]) =>
    h("option", { value, selected: value === asked.allowed }, label),
  );
  return view(
    {
      title: "Audit",
      about: "Each decision, and the rule behind it. The log holds nobody's words.",
    },
    form(
      "form.row",
      search,
      Object.entries(FILTERS).map(([key, label]) =>
        field(label, { name: key, value: asked[key], type: "search" }),
      ),
      h("select", { name: "allowed", "aria-label": "Outcome" }, outcomes),
      h("button.button", "Search"),
    ),
    list,
  );
}
