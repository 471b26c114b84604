// The agents, how they are, and who has been calling whom.

import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, percent, plural, sum } from "../lib/format.js";
import { live } from "../lib/live.js";
import { fleetMap } from "../parts/map.js";
import { card, empty, muted, stateBadge, table, tile, view } from "../parts/widgets.js";

export function fleet({ me, signal }) {
  const oversees = me.has("operator", "manager", "auditor");
  const load = () =>
    Promise.all([
      api.get("agents"),
      oversees && api.get("api/activity"),
      me.has("operator") && api.get("api/fleet"),
    ]);
  function draw([agents, activity, file]) {
    if (!agents.length && !activity?.calls?.length)
      return empty(
        "fleet",
        "No agents to show",
        "Policy lets your roles use none of this fleet's skills.",
      );
    return [
      file && fileNotices(file),
      activity && [
        totals(agents, activity),
        card(["Who calls whom", legend()], fleetMap(agents, activity.calls)),
      ],
      agents.length > 0 && card("Agents", agentTable(agents, activity)),
    ];
  }
  const about = oversees
    ? "Health now, and traffic over the last 24 hours."
    : "The agents that you may use.";
  return view({ title: "Fleet", about }, live({ load, draw, seconds: 5, signal }));
}

/** How the fleet file on disk differs from what is in force. */
function fileNotices({ problem, needsRestart, draining, teamProblems = {} }) {
  return [
    problem && h("p.notice.bad", `The last good fleet file is still in force: ${problem}`),
    ...Object.entries(teamProblems).map(([team, why]) =>
      h("p.notice.bad", `The file of the team ${team} is not in force: ${why}`),
    ),
    needsRestart.length > 0 &&
      h("p.notice.warn", `Restart the gateway to take up ${needsRestart.join(", ")}.`),
    draining.length > 0 &&
      h("p.notice.neutral", `Removed, and finishing open tasks: ${draining.join(", ")}.`),
  ];
}

function totals(agents, activity) {
  const unwell = agents.filter((each) => each.health !== "up").map((each) => each.name);
  const calls = (wanted) => sum(activity.calls.filter(wanted), (call) => call.count);
  const ended = (state) =>
    sum(activity.agents, (each) => (state ? (each.states[state] ?? 0) : each.tasks));
  const requests = count(calls((call) => !call.from)) + (activity.complete ? "" : "+");
  return h(
    "div.tiles",
    tile(
      "Agents up",
      `${agents.length - unwell.length} of ${agents.length}`,
      h(
        "small",
        { class: unwell.length > 0 && "bad" },
        unwell.length ? `not up: ${unwell.join(", ")}` : "all healthy",
      ),
    ),
    tile("Requests", requests, h("small", `and ${count(activity.refused)} refused by the gateway`)),
    tile(
      "Delegations",
      count(calls((call) => call.from && !call.handoff)),
      h(
        "small",
        `and ${plural(
          calls((call) => call.handoff),
          "handoff",
        )}`,
      ),
    ),
    tile(
      "Tasks completed",
      ended() ? percent(ended("COMPLETED") / ended()) : "–",
      h("small", `${count(ended("REJECTED"))} rejected, ${count(ended("FAILED"))} failed`),
    ),
  );
}

function legend() {
  return h(
    "span.legend",
    h("span", "call"),
    h("span.handoff", "handoff"),
    h("span.failing", "with failures"),
  );
}

function agentTable(agents, activity) {
  const figure = (shown) => (agent) => {
    const total = activity.agents.find((each) => each.name === agent.name);
    return total ? shown(total) : muted("–");
  };
  const figures = {
    Tasks: figure((total) => count(total.tasks)),
    Completed: figure((total) => percent((total.states.COMPLETED ?? 0) / total.tasks)),
    Median: figure((total) => duration(total.medianSeconds)),
  };
  const columns = {
    Agent: (agent) => [
      h("a.strong", { href: at`#/fleet/${agent.name}` }, agent.name),
      h("small", agent.description),
      agent.policyProblem && h("small.bad", agent.policyProblem),
    ],
    Health: (agent) => stateBadge(agent.health),
    Team: (agent) => agent.team,
    Version: (agent) => h("code", agent.version),
    Skills: (agent) => agent.skills.length,
  };
  return table(agents, { ...columns, ...(activity && figures) }, [
    "Skills",
    ...Object.keys(figures),
  ]);
}
