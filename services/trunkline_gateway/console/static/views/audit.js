// The audit log, newest first.

import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, count } from "../lib/format.js";
import { filtered } from "../parts/filters.js";
import { paged } from "../parts/paged.js";
import { badge, card, empty, muted, table, view } from "../parts/widgets.js";

const PAGE = 100;
const NEWEST = { before: Number.MAX_SAFE_INTEGER };
const FIELDS = {
  who: { label: "User or agent" },
  target: { label: "Skill or agent" },
  task: { label: "Task id" },
  allowed: { label: "Outcome", choices: Object.entries({ true: "Allowed", false: "Refused" }) },
};

const name = (id) => id.replace(/^user:/, "") || muted("unknown");
const COLUMNS = {
  Action: (entry) =>
    entry.task ? h("a", { href: at`#/tasks/${entry.task}` }, entry.action) : entry.action,
  Outcome: (entry) => (entry.allowed ? badge("allowed", "good") : badge("refused", "bad")),
  Who: (entry) => [
    name(entry.who),
    entry.for_whom !== entry.who && h("small", "for ", name(entry.for_whom)),
  ],
  Target: (entry) => entry.target && h("code", entry.target),
  Rule: (entry) => h("code", entry.rule),
  Time: (entry) => h("time", { datetime: entry.time }, clock(Date.parse(entry.time) / 1000)),
  Entry: (entry) => muted(entry.number),
};

export function audit({ query, signal }) {
  const list = (asked) => paged({ name: "entries", load: (from) => load(asked, from), draw });
  return view(
    {
      title: "Audit",
      about: "Each decision, and the rule behind it. The log holds nobody's words.",
    },
    filtered({ path: "audit", query, fields: FIELDS, list, signal }),
  );
}

/** Later pages keep the first one's total, so that new entries do not shift their numbering. */
async function load(asked, { before, skipped = 0, total } = NEWEST) {
  const found = await api.get("api/audit", { ...asked, before });
  const upToTheFirst = found.length && { ...asked, before: found[0].number + 1 };
  total ??= upToTheFirst && (await api.get("api/audit/count", upToTheFirst)).entries;
  const entries = found.slice(0, PAGE);
  const next = found[PAGE] && { before: entries.at(-1).number, skipped: skipped + PAGE, total };
  return { entries, skipped, total, next };
}

function draw({ entries, skipped, total }) {
  if (!entries.length) return empty("search", "No entry matches", "Names must be given in full.");
  const range = `${count(skipped + 1)} to ${count(skipped + entries.length)}`;
  return card(
    null,
    h("p.muted", { role: "status" }, `Entries ${range} of ${count(total)}`),
    table(entries, COLUMNS, ["Entry"]),
  );
}
