// The catalogue: what each skill does, takes and gives, and how to call it.

import { api, at } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { live, pause } from "../lib/live.js";
import { calling } from "../parts/calling.js";
import { badge, card, code, empty, field, folded, muted, table, view } from "../parts/widgets.js";

const TYPING_SECONDS = 0.2;
const LEAST_CONFIDENCE = 0.05;

export function effectBadge({ effect, needsGrant }) {
  return needsGrant
    ? badge("needs approval", "bad")
    : badge(effect, effect === "write" ? "warn" : "neutral");
}

export function skills({ me, id }) {
  const about = "What the fleet can do, and how to call it.";
  return view(
    { title: "Skills", about },
    live({ load: () => api.get("api/skills"), draw: (all) => catalogue(all, id, me) }),
  );
}

function catalogue(all, id, me) {
  if (!all.length)
    return empty("skills", "No skills to show", "Policy lets your roles use none of them.");
  const [list, detail] = [h("div.picker"), h("div.stack")];
  const search = field("Search skills", { type: "search", oninput: find });
  let [found, chosen, problem] = [all, null, ""];

  function choose(skill) {
    chosen = skill;
    drawList();
    fill(
      detail,
      skill
        ? described(skill, me)
        : empty("search", "Not found", `You can see no skill named ${id}.`),
    );
  }

  function entry(skill) {
    const href = at`#/skills/${skill.name}`;
    function onclick(event) {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault(); // a new page would lose the search
      history.replaceState(null, "", href);
      choose(skill);
      detail.firstChild.scrollIntoView({ block: "nearest" });
    }
    const current = skill === chosen && "true";
    return h(
      "a",
      { href, onclick, "aria-current": current },
      h("div.row.spread", h("code.name", skill.name), effectBadge(skill)),
      h("small", skill.description),
    );
  }

  async function find() {
    const text = search.value.trim();
    const isCurrent = () => text === search.value.trim();
    await pause(TYPING_SECONDS);
    if (!isCurrent()) return;
    const asked = text && api.get("api/search", { text, all: me.has("operator") });
    const [{ value: matches, reason }] = await Promise.allSettled([asked]);
    if (!isCurrent()) return;
    found = ranked(all, text, matches || []);
    problem = reason && `Only exact words were searched for. ${sentence(reason.message)}`;
    drawList();
  }

  function drawList() {
    const note = problem || (!found.length && "No skill fits those words.");
    fill(list, note && h("p.muted", { role: "status" }, note), found.map(entry));
  }

  choose(id ? all.find((each) => each.name === id) : all[0]);
  return h("div.split.reversed", h("section.card.sticks", search, list), detail);
}

/** Those named by the text, then those that it means, then any others that have its words. */
function ranked(all, text, matches) {
  const words = text.toLowerCase().split(/\s+/);
  const has = (...texts) => words.every((word) => texts.join("\n").toLowerCase().includes(word));
  const likely = matches.filter(({ confidence }) => confidence >= LEAST_CONFIDENCE);
  const found = [
    all.filter(({ name }) => has(name)),
    likely.map(({ skill }) => all.filter(({ name }) => name === skill)),
    all.filter(({ name, description, examples }) => has(name, description, ...examples)),
  ];
  return [...new Set(found.flat(2))];
}

function described(skill, me) {
  const trying = (say = "") => `#/playground?${new URLSearchParams({ skill: skill.name, say })}`;
  return [
    card(
      [
        h("code.large", skill.name),
        !skill.needsGrant && h("a.button", { href: trying() }, "Try it"),
      ],
      h("p", skill.description),
      skill.needsGrant &&
        h(
          "p.notice.neutral",
          "Only an agent can call this, as an effect that people have approved.",
        ),
      h(
        "div.row",
        skill.examples.slice(0, 4).map((text) => h("a.button.chip", { href: trying(text) }, text)),
      ),
    ),
    !skill.needsGrant && calling(skill, me),
    schema("Input", skill.inputSchema),
    schema("Output", skill.outputSchema),
  ];
}

function schema(title, given) {
  const properties = Object.entries(given?.properties ?? {});
  const required = (name) => Array.isArray(given.required) && given.required.includes(name);
  const columns = {
    Field: ([name]) => [h("code.name", name), !required(name) && muted(" optional")],
    Type: ([, each]) => h("code", typeOf(each)),
    Description: ([, each]) => each?.description,
  };
  if (!properties.some(([, each]) => each?.description)) delete columns.Description;
  return card(
    title,
    properties.length ? table(properties, columns) : h("p.muted", "It names no fields."),
    given && folded("JSON Schema", code(given)),
  );
}

function typeOf(schema) {
  const { $ref, anyOf, enum: values, type = "any", items } = schema ?? {};
  if ($ref) return String($ref).split("/").pop();
  if (Array.isArray(anyOf)) return anyOf.map(typeOf).join(" | ");
  if (Array.isArray(values)) return values.map((each) => JSON.stringify(each)).join(" | ");
  return type === "array" ? `list of ${typeOf(items)}` : [type].flat().join(" | ");
}
