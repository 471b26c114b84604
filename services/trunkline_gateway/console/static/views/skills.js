// The catalogue: what each skill does, takes and gives, and how to call it.

import { api, at } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { snippets } from "../lib/snippets.js";
import {
  badge,
  card,
  code,
  empty,
  field,
  folded,
  muted,
  switcher,
  table,
  view,
} from "../parts/widgets.js";

export function effectBadge({ effect, needsGrant }) {
  return needsGrant
    ? badge("needs approval", "bad")
    : badge(effect, effect === "write" ? "warn" : "neutral");
}

export function skills({ id }) {
  const about = "What the fleet can do, and how to call it.";
  return view(
    { title: "Skills", about },
    live({ load: () => api.get("api/skills"), draw: (all) => catalogue(all, id) }),
  );
}

function catalogue(all, id) {
  if (!all.length)
    return empty("skills", "No skills to show", "Policy lets your roles use none of them.");
  const [list, detail] = [h("div.picker"), h("div.stack")];
  const search = field("Search skills", { type: "search", oninput: drawList });
  let chosen;

  function choose(skill) {
    chosen = skill;
    drawList();
    fill(
      detail,
      skill ? described(skill) : empty("search", "Not found", `You can see no skill named ${id}.`),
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

  function drawList() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = all.filter(({ name, description, examples }) => {
      const text = [name, description, ...examples].join("\n").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    fill(
      list,
      found.length
        ? found.map(entry)
        : h("p.muted", { role: "status" }, "No skill has those words."),
    );
  }

  choose(id ? all.find((each) => each.name === id) : all[0]);
  return h("div.split.reversed", h("section.card.sticks", search, list), detail);
}

function described(skill) {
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
    !skill.needsGrant && calling(skill),
    schema("Input", skill.inputSchema),
    schema("Output", skill.outputSchema),
  ];
}

function calling(skill) {
  const written = snippets(skill, new URL(".", location.href).href.slice(0, -1));
  const [names, shown] = [Object.keys(written), h("div")];
  const show = (name) => fill(shown, code(written[name]));
  show(names[0]);
  return card(
    [
      "Call it",
      switcher(
        "Client",
        names.map((name) => [name, name]),
        names[0],
        show,
      ),
    ],
    shown,
    h("p.muted", "It reads a bearer token from ", h("code", "TRUNKLINE_TOKEN"), "."),
  );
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
