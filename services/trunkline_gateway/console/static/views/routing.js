// Requests that the router was unsure of, and teaching it where they belong.

import { api, at } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { percent, whyRouted } from "../lib/format.js";
import { live } from "../lib/live.js";
import { decision } from "../parts/decision.js";
import { paged } from "../parts/paged.js";
import {
  button,
  card,
  dialog,
  empty,
  field,
  form,
  muted,
  time,
  toast,
  view,
} from "../parts/widgets.js";

const OUT_OF_SCOPE = "oos";
const MOST_CHARACTERS = 500;
const [ENOUGH, MOST_PAGES] = [20, 10];

export function routing() {
  async function load(before) {
    const [unsure, corrections, skills] = await Promise.all([
      leftToCorrect(before),
      api.get("api/route/corrections"),
      api.get("api/skills"),
    ]);
    return { ...unsure, corrections, skills, isFirst: !before };
  }

  async function correct(text, label) {
    const moves = await api.post("api/route/corrections/preview", { text, label });
    const anyway = { label: label ? "Correct anyway" : "Undo anyway", tone: "danger" };
    const title = "This moves some of the skills' own examples";
    if (moves.length && !(await dialog(title, moves.map(moved), anyway))) return;
    await api.post("api/route/corrections", { text, label });
    toast(label ? "The router has learnt it" : "The correction is taken back");
    await page.refresh();
  }

  function draw({ left, next, corrections, skills, isFirst }) {
    const names = skills.filter((skill) => !skill.needsGrant).map((skill) => skill.name);
    const list = left.length
      ? left.map((route) => unsureRoute(route, names, correct))
      : isFirst && !next
        ? empty(
            "done",
            "Nothing to correct",
            "Requests that the router could not place arrive here.",
          )
        : empty("search", "These are all corrected", next && "Older requests may not be.");
    return h(
      "div.split",
      h("div.stack", list),
      h("aside.stack", trial, corrected(corrections, correct)),
    );
  }

  const trial = tryOut();
  const page = paged({ name: "requests", load, draw });
  return view(
    {
      title: "Routing",
      about: "Say where an unsure request belongs, and those words go there from then on.",
    },
    page,
  );
}

/** Repeats can fill many pages, so it reads on until it has enough that differ. */
async function leftToCorrect(next) {
  const byText = new Map();
  for (let pages = 0; pages < MOST_PAGES && byText.size < ENOUGH; pages++) {
    const page = await api.page("api/route/unsure", { uncorrected: true, before: next });
    for (const route of page.items) {
      const text = [...route.text].slice(0, MOST_CHARACTERS).join("").trim();
      if (!byText.has(text)) byText.set(text, { ...route, text });
    }
    if (!(next = page.next)) break;
  }
  return { left: [...byText.values()], next };
}

function moved({ text, skill, to }) {
  return h("div", h("p.text", text), h("small", `from ${skill} to ${to ?? "no skill"}`));
}

function unsureRoute(route, names, correct) {
  const { text, runnersUp } = route;
  const choice = (label, ...content) =>
    button(content, () => correct(text, label), { class: "chip" });
  const likeliest = Object.entries(runnersUp)
    .sort((a, b) => b[1] - a[1])
    .slice(0, 3);
  const other = h(
    "select",
    { "aria-label": "Another skill", required: true },
    h("option", { value: "" }, "Another skill…"),
    names.map((name) => h("option", name)),
  );
  return h(
    "article.card",
    h("p.text.strong", text),
    h(
      "p.muted",
      `${route.user} · `,
      time(route.started),
      ` · ${whyRouted(route)}`,
      route.skill && `: ${route.skill}`,
      " · ",
      h("a", { href: at`#/tasks/${route.task}` }, "Trace"),
    ),
    h(
      "div.row",
      likeliest.map(([name, score]) => choice(name, h("code", name), muted(percent(score)))),
      choice(OUT_OF_SCOPE, "No skill fits"),
    ),
    h(
      "div.row",
      other,
      button("Teach", () => other.reportValidity() && correct(text, other.value)),
    ),
  );
}

function tryOut() {
  const result = h("div");
  const explain = ({ text }) =>
    fill(result, live({ load: () => api.post("api/route", { text }), draw: decision }));
  return card(
    "Try a phrase",
    form(
      "form.composer",
      explain,
      field("Where would this go?", { name: "text", type: "search", required: true }),
      h("button.button", "Route"),
    ),
    result,
  );
}

function corrected(corrections, correct) {
  const line = ({ text, label }) =>
    h(
      "div.row.spread.unbroken",
      h("div", h("p.text", text), h("small", label === OUT_OF_SCOPE ? "no skill fits" : label)),
      button("Undo", () => correct(text, null), { class: "plain" }),
    );
  return card(
    "Corrections",
    corrections.length ? corrections.map(line) : h("p.muted", "None yet."),
  );
}
