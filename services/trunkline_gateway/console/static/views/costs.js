// What a successful task costs, by agent and by skill.

import { activityOver } from "../lib/activity.js";
import { h } from "../lib/dom.js";
import { cost, count, duration, percent } from "../lib/format.js";
import { live } from "../lib/live.js";
import { card, empty, meter, muted, switcher, table, view } from "../parts/widgets.js";

const PERIODS = [
  [1, "Hour"],
  [24, "Day"],
  [168, "Week"],
  [720, "30 days"],
];

export function costs() {
  let hours = 24;
  const page = live({ load: () => activityOver(hours), draw });
  function choose(chosen) {
    hours = chosen;
    page.refresh();
  }
  return view(
    {
      title: "Costs",
      about:
        "A task's cost includes all that it delegated, and the successes bear the cost of the rest.",
      tools: switcher("Period", PERIODS, hours, choose),
    },
    page,
  );
}

function draw({ agents, skills }) {
  if (!agents.length) return empty("costs", "No task ended in this period");
  return [
    agents.every((each) => !each.tokens && !Number(each.cost)) &&
      h("p.notice.neutral", "No agent reported using a model in this period."),
    card("By agent", totals("Agent", agents)),
    card("By skill", totals("Skill", skills)),
  ];
}

function totals(heading, rows) {
  const price = (row) => Number(row.costPerSuccess);
  const dearest = Math.max(...rows.map(price));
  const ifAny = (shown) => (row) => (row.states.COMPLETED ? shown(row) : muted("no success"));
  const figures = {
    "Cost per success": ifAny((row) =>
      h(
        "span.priced",
        dearest > 0 && meter(price(row) / dearest),
        h("strong", cost(row.costPerSuccess)),
      ),
    ),
    "Tokens per success": ifAny((row) => count(row.tokensPerSuccess)),
    Tasks: (row) => count(row.tasks),
    Completed: (row) => percent((row.states.COMPLETED ?? 0) / row.tasks),
    Median: (row) => duration(row.medianSeconds),
    "Total cost": (row) => cost(row.cost),
  };
  const ordered = rows.toSorted(
    (a, b) => price(b) - price(a) || b.tokens - a.tokens || b.tasks - a.tasks,
  );
  return table(
    ordered,
    { [heading]: (row) => h("code.name", row.name), ...figures },
    Object.keys(figures),
  );
}
