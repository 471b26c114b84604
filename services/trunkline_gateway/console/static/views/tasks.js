// The latest requests.

import { isOpen } from "../lib/a2a.js";
import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, whyRouted } from "../lib/format.js";
import { live } from "../lib/live.js";
import { decider } from "../parts/decision.js";
import {
  card,
  empty,
  field,
  form,
  labelOf,
  muted,
  stateBadge,
  switcher,
  table,
  time,
  view,
} from "../parts/widgets.js";

const STATES = ["WORKING", "INPUT_REQUIRED", "COMPLETED", "REJECTED", "FAILED"];
const COLUMNS = {
  Skill: (task) =>
    h("a", { href: at`#/tasks/${task.task}` }, h("code.name", task.skill ?? "not routed")),
  State: (task) => stateBadge(task.state),
  User: (task) => task.user,
  Routing: (task) =>
    h(
      "div.row.unbroken",
      decider(task.decider),
      muted(whyRouted(task), task.handedTo && `; handed to ${task.handedTo}`),
    ),
  Took: (task) => (isOpen(task.state) ? muted("–") : duration(task.updated - task.started)),
  Started: (task) => time(task.started),
};

export function tasks({ me, query, signal }) {
  let state = query.get("state") ?? "";
  function draw(found) {
    if (found.length) return card(null, table(found, COLUMNS, ["Took", "Started"]));
    if (state) return empty("tasks", "No task is in that state");
    return empty(
      "tasks",
      "No tasks yet",
      "Each request to the fleet will be listed here.",
      h("a.button.primary", { href: "#/playground" }, "Send one"),
    );
  }
  const list = live({ load: () => api.get("api/tasks", { state }), draw, seconds: 5, signal });

  function filter(chosen) {
    state = chosen;
    history.replaceState(null, "", at`#/tasks?state=${state}`);
    list.refresh();
  }
  const open = ({ id }) => (location.hash = at`#/tasks/${id.trim()}`);
  return view(
    {
      title: "Tasks",
      about: `${me.has("operator", "auditor") ? "Everyone's" : "Your"} latest 100 requests.`,
      tools: [
        switcher(
          "State",
          [["", "All"], ...STATES.map((each) => [each, labelOf(each)])],
          state,
          filter,
        ),
        form(
          "form",
          open,
          field("Open a task by id", { name: "id", type: "search", required: true }),
        ),
      ],
    },
    list,
  );
}
