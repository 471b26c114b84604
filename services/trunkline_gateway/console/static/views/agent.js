// One agent: its versions and instances for its own team, and its skills.

import { api, at, Refusal, unlessHidden } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { toolChanges } from "../parts/tool-changes.js";
import { changedNotice, toolsCard } from "../parts/tool-servers.js";
import { badge, card, stateBadge, table, view } from "../parts/widgets.js";
import { effectBadge } from "./skills.js";

export function agent({ me, id, signal }) {
  let managed = true; // each refusal is audited, so it is asked for only until the first
  let changes = null;
  const review = h("div"); // outside what is redrawn, so that it keeps the focus

  async function load() {
    const [agents, skills, servers] = await Promise.all([
      api.get("agents", { all: me.has("manager", "auditor") }),
      api.get("api/skills"),
      api.get("api/tool-servers"),
    ]);
    const server = servers.find((each) => each.name === id);
    const listed = agents.find((each) => each.name === id) ?? server;
    if (!listed) throw new Refusal(`you can see no agent named ${id}`, 404);
    managed &&=
      server?.mayAccept !== false && (await api.get(at`api/agents/${id}`).catch(unlessHidden));
    if (server?.mayAccept && server.unaccepted)
      changes ??= review.appendChild(toolChanges(id, page.refresh));
    return { listed, server, managed, skills: skills.filter((each) => each.agent === id) };
  }

  const draw = ({ listed, server, managed, skills }) => [
    h(
      "div.row",
      stateBadge(listed.health),
      server && badge("tool server"),
      listed.team && badge(`team ${listed.team}`),
      h("span.muted", listed.description),
    ),
    listed.policyProblem &&
      h("p.notice.bad", `Its last good policy is still in force: ${listed.policyProblem}`),
    server && changedNotice(server),
    managed && card("Versions", versions(managed.versions)),
    server && toolsCard(server, skills, managed?.unserved),
    !server &&
      skills.length > 0 &&
      card(
        "Skills",
        table(skills, {
          Skill: (skill) => h("a", { href: at`#/skills/${skill.name}` }, h("code", skill.name)),
          Effect: effectBadge,
          Description: (skill) => skill.description,
        }),
      ),
  ];
  const above = h("a.above", { href: "#/fleet" }, "Fleet");
  const page = live({ load, draw, seconds: 5, signal });
  return view({ title: id, above }, page, review);
}

function versions(all) {
  const instance = ({ url, health, circuit }) =>
    h(
      "div.row",
      h("code", url),
      stateBadge(health),
      circuit === "open" && badge("circuit open", "bad"),
    );
  const columns = {
    Version: (each) => [
      h("code", each.version || "unknown"),
      each.trouble && h("small.bad", each.trouble),
    ],
    Instances: (each) => each.instances.map(instance),
    Weight: (each) => each.weight,
    "Open tasks": (each) => each.openTasks,
  };
  return table(all, columns, ["Weight", "Open tasks"]);
}
