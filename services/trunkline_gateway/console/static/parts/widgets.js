// The small pieces that every view is made of.

import { deliberate } from "../lib/deliberate.js";
import { h } from "../lib/dom.js";
import { clock, fromNow, sentence } from "../lib/format.js";
import { icon } from "./icons.js";

const STATES = {
  COMPLETED: ["Completed", "good"],
  WORKING: ["Working", "busy"],
  INPUT_REQUIRED: ["Waiting", "warn"],
  AUTH_REQUIRED: ["Waiting for sign-in", "warn"],
  HANDED_OFF: ["Handed off", "neutral"],
  REJECTED: ["Rejected", "bad"],
  FAILED: ["Failed", "bad"],
  CANCELED: ["Cancelled", "neutral"],
  up: ["Up", "good"],
  starting: ["Starting", "warn"],
  down: ["Down", "bad"],
  refused: ["Card refused", "bad"],
};

export const labelOf = (state) => STATES[state]?.[0] ?? state;
export const toneOf = (state) => STATES[state]?.[1] ?? "neutral";
export const badge = (text, tone = "neutral") => h("span.badge", { class: tone }, text);
export const stateBadge = (state) =>
  h("span.badge.dotted", { class: toneOf(state) }, labelOf(state));
export const muted = (...content) => h("span.muted", content);

export function view({ title, about, tools, above }, ...content) {
  const heading = h("div", above, h("h1", title), about && h("p.muted", about));
  return h("div.view.stack", h("header.heading", heading, tools && h("div.row", tools)), content);
}

export function card(title, ...content) {
  return h("section.card", title && h("h2.title", title), content);
}

export function empty(name, title, hint, action) {
  return h("div.empty", icon(name), h("h2", title), hint && h("p.muted", hint), action);
}

export function tile(label, value, ...beneath) {
  return h("div.card.tile", muted(label), h("strong", value), beneath);
}

export function meter(share, tone = "accent") {
  return h("span.meter", { class: tone, style: { "--share": Math.min(1, share || 0) } });
}

export function time(seconds) {
  return h("time", { title: clock(seconds), "data-seconds": seconds }, fromNow(seconds));
}

setInterval(() => {
  for (const each of document.querySelectorAll("time[data-seconds]"))
    each.textContent = fromNow(each.dataset.seconds);
}, 30_000);

/** Pairs of a name and a value. A pair with no value is left out. */
export function facts(pairs) {
  const given = pairs.filter((pair) => pair && (pair[1] || pair[1] === 0));
  return h(
    "dl.facts",
    given.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

/** `columns` maps each heading to its cell. Those named in `numbers` are set to the right. */
export function table(rows, columns, numbers = []) {
  const align = (name) => ({ class: numbers.includes(name) && "number" });
  const cells = (row) =>
    Object.entries(columns).map(([name, cell]) =>
      h("td", { ...align(name), "data-label": name }, [cell(row)]),
    );
  const head = Object.keys(columns).map((name) => h("th", align(name), name));
  return h(
    "div.scrolls.tabular",
    h(
      "table",
      h("thead", h("tr", head)),
      h(
        "tbody",
        rows.map((row) => h("tr", cells(row))),
      ),
    ),
  );
}

/** It ignores presses while `act` runs, and says so if that fails. */
export function button(label, act, attributes = {}) {
  async function onclick(event) {
    const pressed = event.currentTarget;
    if (pressed.ariaBusy) return;
    pressed.ariaBusy = true;
    try {
      await act(event);
    } catch (error) {
      toast(error.message, "bad");
    } finally {
      pressed.ariaBusy = null;
    }
  }
  return h("button.button", { type: "button", onclick, ...attributes }, label);
}

/** One of a few choices, each a value and its label. */
export function switcher(label, choices, chosen, choose) {
  const buttons = choices.map(([value, text]) => {
    function onclick({ currentTarget: pressed }) {
      for (const each of buttons) each.ariaPressed = each === pressed;
      choose(value);
    }
    return h("button", { type: "button", "aria-pressed": String(value === chosen), onclick }, text);
  });
  return h("div.switcher", { role: "group", "aria-label": label }, buttons);
}

/** `submit` is given the values of the named fields. */
export function form(spec, submit, ...content) {
  function onsubmit(event) {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)));
  }
  return h(spec, { onsubmit, autocomplete: "off" }, content);
}

export function field(label, attributes) {
  return h("input", { "aria-label": label, placeholder: label, ...attributes });
}

export function copyButton(text, label = "Copy") {
  async function copy() {
    if (!navigator.clipboard) throw new Error("copying needs HTTPS; select the text instead");
    await navigator.clipboard.writeText(text);
    toast("Copied");
  }
  return button(icon("copy"), copy, { class: "plain", "aria-label": label, title: label });
}

export function code(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return h("div.code", h("pre", { tabindex: 0 }, text), copyButton(text));
}

export function folded(summary, ...content) {
  return h("details", h("summary", summary), content);
}

export function toast(message, tone = "good") {
  const shown = h(
    "p.toast",
    { class: tone, role: tone === "bad" ? "alert" : "status" },
    sentence(message),
  );
  document.querySelector(".toast")?.remove();
  document.body.append(shown);
  setTimeout(() => shown.remove(), tone === "bad" ? 10_000 : 3000);
}

/** Resolves to whether `confirm`, a label and a tone, was chosen. The focus starts on the way out. */
export function dialog(title, content, confirm) {
  const shown = h(
    "dialog.stack",
    { "aria-label": title },
    h("h2", title),
    content,
    h(
      "div.actions",
      button(confirm ? "Go back" : "Close", () => shown.close(), { autofocus: true }),
      confirm &&
        deliberate(button(confirm.label, () => shown.close("yes"), { class: confirm.tone })),
    ),
  );
  document.body.appendChild(shown).showModal();
  return new Promise((resolve) => {
    shown.addEventListener("close", () => {
      shown.remove();
      resolve(shown.returnValue === "yes");
    });
  });
}
