// Which agents are tool servers: on Fleet, on a server's own page, and among connections.

import { at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { effectBadge } from "../views/skills.js";
import { badge, card, muted, stateBadge, table } from "./widgets.js";

const ASKS = {
  first: "Before your first request to it",
  if_refused: "Only if it turns out to need your account",
};

const pageOf = ({ name }) => at`#/fleet/${name}`;
const link = (server) => h("a.strong", { href: pageOf(server) }, server.name);

export function changedNotice(server, { linked } = {}) {
  const { name, team, unaccepted, mayAccept } = server;
  if (!unaccepted) return null;
  const who = team ? `The team ${team} or an operator` : "An operator";
  return h(
    "p.notice.warn",
    `The tool server ${name} has ${plural(unaccepted, "change")} to its definitions. `,
    "A new or changed tool is not served until that is accepted. ",
    mayAccept
      ? linked && h("a.strong", { href: pageOf(server) }, `Review ${name}`)
      : `${who} can do so.`,
  );
}

export function toolServersCard(servers) {
  const having = (effect) => (server) =>
    count(server.tools.filter((tool) => tool.effect === effect).length);
  const definitions = ({ unaccepted }) =>
    unaccepted
      ? badge(`${count(unaccepted)} changed`, "warn")
      : unaccepted === 0 && muted("As accepted");
  const figures = { "Tools that read": having("read"), "Tools that write": having("write") };
  const columns = {
    Server: link,
    Health: (server) => stateBadge(server.health),
    ...(servers.some((server) => server.unaccepted !== null) && { Definitions: definitions }),
    ...figures,
  };
  return servers.length > 0 && card("Tool servers", table(servers, columns, Object.keys(figures)));
}

/** `skills` are those that this person may use. `unserved` says why any other tool is held back. */
export function toolsCard({ tools }, skills, unserved = {}) {
  const described = new Map(skills.map((skill) => [skill.name, skill.description]));
  const rows = [...tools, ...Object.entries(unserved).map(([name, why]) => ({ name, why }))];
  const columns = {
    Tool: ({ name }) =>
      described.has(name)
        ? h("a", { href: at`#/skills/${name}` }, h("code", name))
        : h("code", name),
    Effect: (tool) => (tool.why ? badge("not served", "bad") : effectBadge(tool)),
    Description: ({ name, why }) => (why ? muted(`Held back: ${why}.`) : described.get(name)),
  };
  return rows.length > 0 && card("Tools", table(rows, columns));
}

export function connectableCard(servers, connections) {
  const others = servers.filter(
    ({ name, signIn }) => signIn && !connections.some(({ agent }) => agent === name),
  );
  return (
    others.length > 0 &&
    card(
      "Not connected",
      h("p.muted", "To connect one, make a request that uses it. The reply has a link to sign in."),
      table(others, { Server: link, "You are asked": ({ signIn }) => ASKS[signIn] }),
    )
  );
}
