// The frame around every view: navigation, the signed-in person, and which view the address names.

import { session } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { sentence } from "./lib/format.js";
import { every, isPassing, timed } from "./lib/live.js";
import { nextTheme, theme } from "./lib/theme.js";
import { icon, logo } from "./parts/icons.js";
import { listenForKeys, showKeys } from "./parts/keys.js";
import { button, empty } from "./parts/widgets.js";
import { agent } from "./views/agent.js";
import { approval } from "./views/approval.js";
import { audit } from "./views/audit.js";
import { budgets } from "./views/budgets.js";
import { connect, connections } from "./views/connections.js";
import { costs } from "./views/costs.js";
import { fleet } from "./views/fleet.js";
import { inbox, waitingWork } from "./views/inbox.js";
import { playground } from "./views/playground.js";
import { routing } from "./views/routing.js";
import { skills } from "./views/skills.js";
import { task } from "./views/task.js";
import { tasks } from "./views/tasks.js";

// `roles` only tidies the menu. It is the API that refuses.
const SECTIONS = [
  { path: "fleet", title: "Fleet", key: "f", view: fleet, one: agent },
  { path: "skills", title: "Skills", key: "s", view: skills, one: skills },
  { path: "playground", title: "Playground", key: "p", view: playground },
  { path: "tasks", title: "Tasks", key: "t", view: tasks, one: task },
  { path: "inbox", title: "Inbox", key: "i", view: inbox },
  { path: "connections", title: "Connections", key: "n", view: connections, one: connect },
  { path: "routing", title: "Routing", key: "r", view: routing, roles: ["operator"] },
  {
    path: "costs",
    title: "Costs",
    key: "c",
    view: costs,
    roles: ["operator", "manager", "auditor"],
  },
  { path: "budgets", title: "Budgets", key: "b", view: budgets },
  { path: "audit", title: "Audit", key: "a", view: audit, roles: ["operator", "auditor"] },
];
const UNLISTED = [{ path: "approvals", title: "Approval", view: inbox, one: approval }];

export function showShell(me) {
  const mine = SECTIONS.filter((section) => !section.roles || me.has(...section.roles));
  const links = new Map(mine.map((section) => [section.path, menuLink(section)]));
  const main = h("main", { tabindex: -1 });
  const offline = h("p.notice.warn.offline", { role: "status" });
  document.body.replaceChildren(
    h("button.skip", { onclick: () => main.focus() }, "Skip to the page"),
    h(
      "header.side",
      h("a.brand", { href: "#/" }, logo(), "Trunkline"),
      h("nav", { "aria-label": "Sections" }, [...links.values()]),
      account(me, mine),
    ),
    main,
  );

  let leaving = new AbortController();
  function show() {
    leaving.abort();
    leaving = new AbortController();
    const address = new URL(location.hash.slice(1), location.origin);
    const [, path, id] = address.pathname.split("/");
    const section = [...SECTIONS, ...UNLISTED].find((each) => each.path === (path || home(me)));
    const view = id ? section?.one : section?.view;
    const page = { me, id: unescaped(id), query: address.searchParams, signal: leaving.signal };
    for (const [each, link] of links) link.ariaCurrent = each === section?.path ? "page" : null;
    document.title = `${section?.title ?? "Not found"} · Trunkline`;
    main.replaceChildren(offline, view ? view(page) : empty("search", "There is no such page"));
    (main.querySelector("[autofocus]") ?? main).focus();
    scrollTo(0, 0);
  }
  addEventListener("hashchange", show);
  show();
  listenForKeys(mine);
  keepCounting(links.get("inbox"), offline);
}

function home(me) {
  if (me.has("operator", "auditor")) return "fleet";
  return me.has("manager") ? "inbox" : "playground";
}

function unescaped(id = "") {
  try {
    return decodeURIComponent(id);
  } catch {
    return id;
  }
}

function menuLink({ path, title }) {
  return h("a", { href: `#/${path}`, title }, icon(path), h("span", title));
}

/** It also shows whether the gateway answers, for the pages that do not ask again themselves. */
function keepCounting(link, offline) {
  const count = link.appendChild(h("span.count"));
  addEventListener("inbox-counted", ({ detail }) => (count.textContent = detail || ""));
  const warn = (why) => fill(offline, why && `${sentence(why)} This page may be out of date.`);
  const refused = new AbortController();
  function failed(error) {
    if (isPassing(error)) warn(error.message);
    else refused.abort();
  }
  every(10, () => timed(waitingWork, warn).then(() => warn(""), failed), refused.signal);
}

function account(me, sections) {
  const tool = (name, label, act) =>
    button(icon(name), act, { class: "plain", "aria-label": label, title: label });
  function themeTool() {
    const control = tool(theme(), `Theme: ${theme()}`, () => {
      nextTheme();
      const next = themeTool();
      control.replaceWith(next);
      next.focus();
    });
    return control;
  }
  const signOut = () => session.end().then(() => location.reload());
  return h(
    "div.account",
    h("div.who", h("strong", me.subject), h("small", me.roles.join(", ") || "no roles")),
    h(
      "div.row",
      themeTool(),
      tool("keys", "Keyboard shortcuts", () => showKeys(sections)),
      tool("leave", "Sign out", signOut),
    ),
  );
}
