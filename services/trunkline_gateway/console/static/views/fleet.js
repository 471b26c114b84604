// The agents, how they are, and who has been calling whom.

import { sparingActivity } from "../lib/activity.js";
import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, count, duration, percent, plural, sum } from "../lib/format.js";
import { live } from "../lib/live.js";
import { fleetMap } from "../parts/map.js";
import { changedNotice, toolServersCard } from "../parts/tool-servers.js";
import { card, empty, muted, stateBadge, table, tile, view } from "../parts/widgets.js";

export function fleet({ me, signal }) {
  const oversees = me.has("operator", "manager", "auditor");
  const lastDay = sparingActivity(24);
  const load = () =>
    Promise.all([
      api.get("agents", { all: oversees }),
      oversees && lastDay(),
      me.has("operator") && api.get("api/fleet"),
      api.get("api/tool-servers"),
    ]);
  function draw([agents, activity, file, servers]) {
    if (!agents.length && !servers.length && !activity?.requests)
      return empty(
        "fleet",
        "No agents to show",
        oversees ? "The fleet has none." : "Policy lets your roles use none of this fleet's skills.",
      );
    return [
      file && fileNotices(file),
      servers.map((server) => changedNotice(server, { linked: true })),
      activity && [
        totals(agents, activity),
        activity.counted && h("small", `Traffic was last counted at ${clock(activity.counted)}.`),
        card(["Who calls whom", legend()], fleetMap(agents, activity.calls)),
      ],
      agents.length > 0 && card("Agents", agentTable(agents, activity)),
      toolServersCard(servers),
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

function totals(agents, { requests, unrouted, refused, states, calls }) {
  const unwell = agents.filter((each) => each.health !== "up").map((each) => each.name);
  const made = (wanted) => sum(calls.filter(wanted), (call) => call.count);
  const handoffs = made((call) => call.handoff);
  const { COMPLETED = 0, REJECTED = 0, FAILED = 0, CANCELED = 0 } = states;
  const ended = COMPLETED + REJECTED + FAILED + CANCELED;
  const others = Object.entries({ rejected: REJECTED, failed: FAILED, cancelled: CANCELED });
  return h(
    "div.tiles",
    tile(
      "Agents up",
      `${agents.length - unwell.length} of ${agents.length}`,
      unwell.length > 0
        ? h("small.bad", `not up: ${unwell.join(", ")}`)
        : agents.length > 0 && h("small", "all healthy"),
    ),
    tile(
      "Requests",
      count(requests),
      h("small", `${count(unrouted)} not routed, ${count(refused)} refused by the gateway`),
    ),
    tile(
      "Delegations",
      count(made((call) => call.from && !call.handoff)),
      h("small", `and ${plural(handoffs, "handoff")}`),
    ),
    tile(
      "Tasks completed",
      ended ? percent(COMPLETED / ended) : "–",
      h("small", others.map(([how, number]) => `${count(number)} ${how}`).join(", ")),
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
