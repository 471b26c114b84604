/** From facts to a verdict. */

import { alternatives, leadingRule, standing, TESTS, UNKNOWN } from "./checks.js";
import { Change, type Check, type Order } from "./facts.js";
import type { Verdict } from "./results.js";
import { rule } from "./rulebook.js";

interface Breach {
  position: number;
  rule: string;
  reason: string;
}

export function judge(check: Check): Verdict {
  const { action, order } = check;
  const common = {
    reason: order ? standing(order.status) : "the rules provide for it",
    allowed_changes: order ? openTo(order) : [],
    conditions: [],
    usable_methods: [],
    alternatives: [],
  };
  if (!action) {
    const closed = order?.status === "processed" || order?.status === "cancelled";
    const allowed = common.allowed_changes.length > 0;
    return { ...common, allowed, rule: rule(closed ? "order.closed" : "order.open") };
  }

  const tests = TESTS[action];
  const methods = tests.some(([id]) => id === "payment.own_method") ? (check.methods ?? []) : [];
  const byMethod = new Map(methods.map(({ id }) => [id, breachOf(action, payingBy(check, id))]));
  const usable_methods = [...byMethod.keys()].filter((id) => !byMethod.get(id));
  // If no method will do, nobody should be asked to pick one. The nearest miss says why.
  const breach =
    breachOf(action, check) ?? (usable_methods.length ? undefined : nearest(byMethod.values()));
  if (breach) {
    const { reason } = breach;
    const refused = { ...common, allowed: false, reason, rule: rule(breach.rule), usable_methods };
    return breach.rule.endsWith(".variant") ? { ...refused, alternatives: alternatives(check) } : refused;
  }
  const unknown = tests.slice(1).filter(([, test]) => test(check) === UNKNOWN);
  const conditions = unknown.map(([id]) => rule(id));
  return { ...common, allowed: true, rule: rule(leadingRule(action)), conditions, usable_methods };
}

function breachOf(action: Change, check: Check): Breach | undefined {
  for (const [position, [rule, test]] of TESTS[action].entries()) {
    const reason = test(check);
    if (reason) return { position, rule, reason };
  }
  return undefined;
}

/** The one that passed the most tests. Its words break a tie, so the methods' order cannot. */
function nearest(misses: Iterable<Breach | undefined>): Breach | undefined {
  return [...misses]
    .filter((miss) => miss !== undefined)
    .sort((a, b) => a.position - b.position || (a.reason < b.reason ? -1 : 1))
    .at(-1);
}

function openTo(order: Order): Change[] {
  return Change.options.filter(
    (action) =>
      action !== "change_default_address" && !breachOf(action, { action, order, request: {} }),
  );
}

function payingBy(check: Check, payment_method_id: string): Check {
  return { ...check, request: { ...check.request, payment_method_id } };
}
