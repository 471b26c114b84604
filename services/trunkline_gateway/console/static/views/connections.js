// A person's own sign-ins to tool servers: the list, a link's page, and the way back from a provider.

import { api, at, connecting, session } from "../lib/api.js";
import { rememberDestination } from "../lib/destination.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { live } from "../lib/live.js";
import { connectableCard } from "../parts/tool-servers.js";
import { badge, button, card, dialog, empty, facts, table, time, toast, view } from "../parts/widgets.js";

const STATES = {
  connected: ["Connected", "good"],
  waiting: ["Waiting for you", "warn"],
  expired: ["Expired", "neutral"],
};

export function connections({ query, signal }) {
  const outcome = h("div");
  const load = () => Promise.all([api.get("api/connections"), api.get("api/tool-servers")]);
  const draw = ([mine, servers]) => [listed(mine), connectableCard(servers, mine)];
  const page = live({ load, draw, seconds: 5, signal });

  function listed(mine) {
    if (!mine.length) {
      const hint = "When a tool server needs your own account, your request gives you a link.";
      return empty("connections", "You have no connections", hint);
    }
    return card(
      "",
      table(mine, {
        Server: (each) => h("code.name", { title: each.url }, each.agent),
        State: (each) => badge(...STATES[each.state]),
        Access: (each) => each.scopes.join(", "),
        Since: (each) => each.since && time(each.since),
        Actions: (each) =>
          h(
            "div.row",
            each.link && h("a.button.primary", { href: new URL(each.link).hash }, "Sign in"),
            button("Remove", () => remove(each), { "data-key": each.agent }),
          ),
      }),
    );
  }

  async function remove({ agent, state }) {
    const after = h("p", "Agents can no longer use it as you, until you sign in to it again.");
    if (!(await dialog(`Remove ${agent}?`, after, { label: "Remove", tone: "danger" }))) return;
    const { revoked } = await api.delete(at`api/connections/${agent}`);
    const unconfirmed = state === "connected" && !revoked;
    toast(unconfirmed ? `Removed ${agent}. Withdraw the access at its provider too.` : `Removed ${agent}.`);
    page.refresh();
  }

  if (query.has("answer")) {
    history.replaceState(null, "", "#/connections");
    const tell = (tone, role, text) => fill(outcome, h("p.notice", { class: tone, role }, text));
    tell("neutral", "status", "Connecting…");
    connecting
      .finish(query.get("provider"), query.get("answer"))
      .then(
        ({ agent }) => tell("good", "status", `Connected to ${agent}. Your request is going on, and you can close this page.`),
        (error) => tell("bad", "alert", sentence(error.message)),
      )
      .then(page.refresh);
  }
  const about = "The tool servers that agents may use with your own account.";
  return view({ title: "Connections", about }, outcome, page);
}

export function connect({ me, id }) {
  const load = () =>
    connecting.describe(id).catch((error) => {
      if (![404, 409].includes(error.status)) throw error;
      return { status: error.status };
    });
  const leave = async () => location.assign((await connecting.begin(id)).url);

  function draw({ status, agent, url, provider, scopes }) {
    if (status === 404) return notTheirs(me);
    if (status) return empty("lock", "This link has been used, or has expired", "If you still need one, make your request again.");
    return card(
      `Sign in to ${agent}`,
      h(
        "div.stack",
        h("p", `Agents that work for you, ${me.subject}, will be able to use it with your account. They never see your password or token.`),
        facts([
          ["Server", url],
          ["You sign in at", provider],
          ["It asks for", scopes.join(", ")],
        ]),
        h("div.actions", button("Continue", leave, { class: "primary" })),
      ),
    );
  }

  return h("div.narrow", view({ title: "Connect" }, live({ load, draw })));
}

function notTheirs(me) {
  rememberDestination();
  return empty(
    "lock",
    "There is no such link for you",
    `You are signed in as ${me.subject}. It may be someone else's, or it may be cut short.`,
    button("Sign in as someone else", () => session.end().then(() => location.reload())),
  );
}
