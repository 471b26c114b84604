// What has been spent today or this month, against each budget and on each model.

import { COUNTING_SECONDS } from "../lib/activity.js";
import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, cost, count, plural } from "../lib/format.js";
import { live } from "../lib/live.js";
import {
  badge,
  button,
  card,
  field,
  form,
  meter,
  muted,
  switcher,
  table,
  tile,
  view,
} from "../parts/widgets.js";

const PERIODS = [
  ["day", "Today"],
  ["month", "This month"],
];
const KINDS = { user: ["User", "Users"], agent: ["Agent", "Agents"], team: ["Team", "Teams"] };
const LEVELS = {
  within: ["Within budget", "good"],
  near: ["Near the limit", "warn"],
  spent: ["Used up", "bad"],
};

export function budgets({ me, signal }) {
  const oversees = me.has("operator", "manager", "auditor");
  const asked = { per: "day", name: "" };
  const payers = live({
    load: () => api.get("api/spending", asked),
    draw: (spending) => [
      spending.payers.map(oversees ? payersCard : ownTiles),
      h(
        "small",
        `Days and months are those of UTC. These budgets refill on ${refilling(spending)}.`,
      ),
    ],
    seconds: 30,
    signal,
  });
  // It reads every call of the period, so it is counted only when someone asks.
  const load = () => api.get("api/spending/models", { per: asked.per }, COUNTING_SECONDS);
  const models = oversees && live({ load, draw: onModels });

  function choose(per) {
    asked.per = per;
    for (const part of [payers, models].filter(Boolean)) part.refresh();
  }
  function find({ name }) {
    asked.name = name;
    payers.refresh();
  }
  const finder = form(
    "form.row.unbroken",
    find,
    field("Find by name", { name: "name", type: "search", maxlength: 500 }),
    button("Find", () => {}, { type: "submit" }),
  );
  const about = oversees
    ? "What each user, agent and team has spent on models. The closest to a limit come first."
    : "What agents have spent on models for you.";
  const tools = switcher("Period", PERIODS, asked.per, choose);
  return view({ title: "Budgets", about, tools }, oversees && finder, payers, models);
}

const refilling = ({ refills }) => clock(Date.parse(refills) / 1000);
const levelBadge = ({ level }) => (level ? badge(...LEVELS[level]) : muted("No budget"));

function against(used, most, shown) {
  return [shown(used), most !== null && muted(` of ${shown(most)}`)];
}

function bar(used, most, level) {
  return most !== null && meter(Number(most) ? used / most : 1, LEVELS[level][1]);
}

function ownTiles({ listed: [own] }) {
  return h(
    "div.tiles",
    tile("Cost", against(own.cost, own.maxCost, cost), bar(own.cost, own.maxCost, own.level)),
    tile(
      "Tokens",
      against(own.tokens, own.maxTokens, count),
      bar(own.tokens, own.maxTokens, own.level),
    ),
    tile("Your budget", levelBadge(own)),
  );
}

function payersCard({ kind, count: all, near, spent, listed }) {
  const [one, many] = KINDS[kind];
  const flags = h(
    "span.row",
    spent > 0 && badge(`${count(spent)} used up`, "bad"),
    near > 0 && badge(`${count(near)} near the limit`, "warn"),
  );
  const amount = (used, most, level, shown) =>
    h("div", against(used, most, shown), bar(used, most, level));
  const columns = {
    [one]: (each) => h("strong", each.name),
    Budget: levelBadge,
    Cost: (each) => amount(each.cost, each.maxCost, each.level, cost),
    Tokens: (each) => amount(each.tokens, each.maxTokens, each.level, count),
  };
  return card(
    [many, flags],
    all ? table(listed, columns, ["Cost", "Tokens"]) : muted(`No ${kind} to show.`),
    all > listed.length &&
      h("small", `The first ${listed.length} of ${count(all)}. Find any other by name.`),
  );
}

function onModels({ metered, reported, models, unpriced, assumedPrice }) {
  const total = (label, amount, whence) =>
    tile(label, cost(amount.cost), h("small", `${plural(amount.tokens, "token")}, ${whence}`));
  const figures = {
    Calls: (each) => [
      count(each.calls),
      each.lost > 0 && h("small.bad", `${count(each.lost)} lost`),
    ],
    Tokens: (each) => count(each.tokens),
    Cost: (each) => (each.cost === null ? badge("no price", "warn") : cost(each.cost)),
  };
  const columns = { Model: (each) => h("code.name", each.model), ...figures };
  return [
    h("h2", "The whole fleet"),
    unpriced.length > 0 &&
      h(
        "p.notice.warn",
        `No price is known for ${unpriced.join(", ")}. Budgets count ${cost(assumedPrice)} for a million `,
        "such tokens, until the fleet file gives a price.",
      ),
    h(
      "div.tiles",
      total("Metered cost", metered, "counted by the gateway"),
      total("Reported cost", reported, "as agents say"),
    ),
    models.length > 0 && card("Metered, by model", table(models, columns, Object.keys(figures))),
  ];
}
