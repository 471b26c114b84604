// A search form over a list. What it asks is kept in the address, so that it can be shared.

import { fill, h } from "../lib/dom.js";
import { form } from "./widgets.js";

const PERIOD = { since: "From", until: "To" };
const MINUTE = 60_000;

/**
 * The form, and under it `list(asked)`. `fields` maps each parameter to its label and, if it has
 * them, its `choices`, or its `suggestions`, which are a promise. Every form has a period.
 */
export function filtered({ path, query, fields, list, signal }) {
  const results = h("div");
  let searching = new AbortController();

  function show(values) {
    searching.abort();
    searching = new AbortController();
    fill(results, list(forTheApi(values), AbortSignal.any([signal, searching.signal])));
  }

  function search(typed) {
    const values = given(Object.entries(typed));
    history.replaceState(null, "", `#/${path}?${new URLSearchParams(values)}`);
    show(values);
  }

  const first = given([...query].filter(([name]) => name in fields || name in PERIOD));
  const moment = ([name, label]) =>
    h("label.moment", label, h("input", { name, type: "datetime-local", value: first[name] }));
  show(first);
  return [
    form(
      "form.filters",
      search,
      Object.entries(fields).map(([name, field]) => control(name, field, first[name])),
      Object.entries(PERIOD).map(moment),
      h("button.button", "Search"),
    ),
    results,
  ];
}

function given(pairs) {
  const trimmed = pairs.map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(trimmed.filter(([, value]) => value));
}

/** Times are typed in the reader's zone, and "to 10:30" takes in all of that minute. */
function forTheApi({ since, until, ...rest }) {
  const exact = (typed, later) => typed && (new Date(Date.parse(typed) + later).toJSON() ?? typed);
  return { ...rest, since: exact(since, 0), until: exact(until, MINUTE) };
}

function control(name, { label, choices, suggestions }, value) {
  if (choices) {
    const option = ([each, text]) => h("option", { value: each, selected: each === value }, text);
    return h("label", label, h("select", { name }, [["", "Any"], ...choices].map(option)));
  }
  const known = suggestions && h("datalist", { id: `known-${name}` });
  suggestions?.then((names) =>
    fill(
      known,
      names.map((each) => h("option", { value: each })),
    ),
  );
  return h("label", label, h("input", { name, value, type: "search", list: known?.id }), known);
}
