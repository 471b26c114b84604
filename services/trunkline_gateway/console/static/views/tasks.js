// Requests, the last to change first, and ways to find one.

import { isOpen } from "../lib/a2a.js";
import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, sentence, whyRouted } from "../lib/format.js";
import { decider } from "../parts/decision.js";
import { filtered } from "../parts/filters.js";
import { paged } from "../parts/paged.js";
import {
  card,
  empty,
  field,
  form,
  labelOf,
  muted,
  stateBadge,
  table,
  time,
  view,
} from "../parts/widgets.js";

const STATES = "WORKING INPUT_REQUIRED AUTH_REQUIRED COMPLETED REJECTED FAILED CANCELED".split(" ");
const COLUMNS = {
  Skill: (task) =>
    h("a", { href: at`#/tasks/${task.task}` }, h("code.name", task.skill ?? "not routed")),
  State: (task) => stateBadge(task.state),
  User: (task) => task.user,
  Routing: (task) =>
    h(
      "div.row.unbroken",
      decider(task.decider),
      muted(task.handedTo ? handedOn(task) : whyRouted(task)),
    ),
  Took: (task) => (isOpen(task.state) ? muted("–") : duration(task.updated - task.started)),
  Changed: (task) => time(task.updated),
};

const handedOn = (task) => `${sentence(whyRouted(task))} Handed to ${task.handedTo}.`;

export function tasks({ me, query, signal }) {
  const oversees = me.has("operator", "auditor");
  const skills = api.get("agents", { all: oversees }).catch(() => []);
  const fields = {
    ...(oversees && { user: { label: "User" } }),
    skill: { label: "Skill", suggestions: skills.then((all) => all.flatMap((it) => it.skills)) },
    state: { label: "State", choices: STATES.map((each) => [each, labelOf(each)]) },
  };
  const open = ({ id }) => (location.hash = at`#/tasks/${id.trim()}`);
  const byId = field("Open a task by id", { name: "id", type: "search", required: true });
  return view(
    {
      title: "Tasks",
      about: `${oversees ? "Everyone's" : "Your"} requests, by when their state last changed.`,
      tools: form("form", open, byId),
    },
    filtered({ path: "tasks", query, fields, list, signal }),
  );
}

function list(asked, signal) {
  function draw({ items }) {
    if (items.length) return card(null, table(items, COLUMNS, ["Took", "Changed"]));
    if (Object.values(asked).some(Boolean))
      return empty("search", "No task matches", "Names must be given in full.");
    return empty(
      "tasks",
      "No tasks yet",
      "Each request to the fleet will be listed here.",
      h("a.button.primary", { href: "#/playground" }, "Send one"),
    );
  }
  const load = (before) => api.page("api/tasks", { ...asked, before });
  return paged({ name: "tasks", load, draw, seconds: 5, signal });
}
