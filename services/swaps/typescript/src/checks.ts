/** What each rule demands of the facts. */

import { type Change, type Check, dollars, type Method, type Status } from "./facts.js";

/** Says how the facts break a rule, or else `HOLDS` or `UNKNOWN`. */
type Test = (check: Check) => string | undefined;
type Tests = readonly [first: [rule: string, Test], ...rest: [rule: string, Test][]];
const HOLDS = "";
export const UNKNOWN = undefined;

const REASONS = ["no longer needed", "ordered by mistake"];
const STANDING: Partial<Record<Status, string>> = {
  items_changed: "the order's items have been changed",
  return_requested: "a return has been requested",
  exchange_requested: "an exchange has been requested",
};

export const standing = (status: Status): string => STANDING[status] ?? `the order is ${status}`;

function status(...permitted: Status[]): Test {
  return ({ order }) => {
    if (!order) return UNKNOWN;
    return permitted.includes(order.status) ? HOLDS : standing(order.status);
  };
}

const reason: Test = ({ request: { reason } }) => {
  if (reason == null) return UNKNOWN;
  return REASONS.includes(reason) ? HOLDS : `"${reason}" is not an accepted reason`;
};

const wholeOrder: Test = ({ order, request: { item_ids: named } }) => {
  if (!named) return HOLDS;
  if (!order?.items) return UNKNOWN;
  const held = order.items.map((item) => item.item_id);
  const count = (ids: string[], id: string) => ids.filter((each) => each === id).length;
  const rest = held.some((id) => count(held, id) > count(named, id));
  return rest ? "that is only part of the order" : HOLDS;
};

const singlePayment: Test = ({ order }) => {
  const history = order?.payment_history;
  if (!history) return UNKNOWN;
  if (history.length === 1 && history[0]?.transaction_type === "payment") return HOLDS;
  return `the order has ${history.length} payments and refunds`;
};

const inOrder: Test = ({ order, request: { item_ids: named } }) => {
  if (!order?.items || !named) return UNKNOWN;
  for (const id of new Set(named)) {
    const held = order.items.filter((item) => item.item_id === id).length;
    if (named.filter((each) => each === id).length > held) {
      return `the order has ${held ? `only ${held} of` : "no"} item ${id}`;
    }
  }
  return named.length ? HOLDS : "no item is named";
};

const variant: Test = ({ action, order, variants, request }) => {
  const { item_ids: oldIds, new_item_ids: newIds } = request;
  if (!order?.items?.length || !oldIds?.length || !newIds || !variants) return UNKNOWN;
  if (oldIds.length !== newIds.length) {
    return `${oldIds.length} item(s) cannot be replaced by ${newIds.length}`;
  }
  for (const [position, id] of newIds.entries()) {
    const oldId = oldIds[position];
    const wanted = withId(variants, id);
    if (id === oldId && action === "change_items") return `item ${id} is the one already ordered`;
    if (!wanted || wanted.product_id !== withId(order.items, oldId)?.product_id) {
      const newItem = wanted?.label || (wanted || /^\d+$/.test(id) ? `item ${id}` : `"${id}"`);
      const oldItem = withId(variants, oldId)?.label || `item ${oldId}`;
      return `${newItem} is not a variant of the same product as ${oldItem}`;
    }
    if (!wanted.available) return `${wanted.label || `item ${id}`} is not available`;
  }
  return HOLDS;
};

const ownMethod: Test = (check) => {
  const id = check.request.payment_method_id;
  if (!check.methods || id == null) return UNKNOWN;
  return chosen(check) ? HOLDS : `you have no method ${id}`;
};

const differentMethod: Test = (check) => {
  const [id, method] = [check.request.payment_method_id, chosen(check)];
  if (id == null || !original(check)) return UNKNOWN;
  return id === original(check) ? `it is already paid by ${method ? shown(method) : id}` : HOLDS;
};

const refundMethod: Test = (check) => {
  const method = chosen(check);
  if (!method || !check.order?.payment_history) return UNKNOWN;
  if (method.source === "gift_card" || method.id === original(check)) return HOLDS;
  return `the order was not paid by ${shown(method)}`;
};

const giftCardCovers: Test = (check) => {
  const [method, cents] = [chosen(check), due(check)];
  if (!method || cents === UNKNOWN) return UNKNOWN;
  if (method.balance == null || method.balance >= cents) return HOLDS;
  return `the gift card holds ${dollars(method.balance)}, and ${dollars(cents)} is due`;
};

/** What is in stock for each item whose replacement is not. */
export function alternatives({ order, variants, request }: Check): string[] {
  const stocked = (variants ?? []).filter((each) => each.available);
  const lacking = (request.item_ids ?? []).filter((_, position) => {
    const wanted = request.new_item_ids?.[position];
    return wanted !== undefined && !withId(stocked, wanted);
  });
  const products = lacking.map((id) => withId(order?.items ?? [], id)?.product_id);
  return stocked
    .filter((each) => products.includes(each.product_id) && !lacking.includes(each.item_id))
    .map((each) => each.label || `item ${each.item_id}`);
}

function withId<T extends { item_id: string }>(items: T[], id?: string): T | undefined {
  return items.findLast((item) => item.item_id === id);
}

function chosen({ methods, request }: Check): Method | undefined {
  return methods?.find((method) => method.id === request.payment_method_id);
}

function original({ order }: Check): string | undefined {
  return order?.payment_history?.[0]?.payment_method_id;
}

function shown({ source, balance, brand, last_four }: Method): string {
  if (balance != null) return `gift card (balance ${dollars(balance)})`;
  if (source === "paypal") return "PayPal";
  const name = (brand || "credit").toLowerCase().replace(/\b\w/g, (first) => first.toUpperCase());
  return `${name} card${last_four ? ` ending ${last_four}` : ""}`;
}

function due(check: Check): number | undefined {
  const { action, order, variants, request } = check;
  if (action === "change_payment") {
    return order?.payment_history?.reduce(
      (net, each) => net + (each.transaction_type === "payment" ? each.amount : -each.amount),
      0,
    );
  }
  if (variant(check) !== HOLDS) return UNKNOWN;
  const price = (items?: { item_id: string; price: number }[] | null, ids?: string[] | null) =>
    (ids ?? []).reduce((sum, id) => sum + (withId(items ?? [], id)?.price ?? 0), 0);
  return price(variants, request.new_item_ids) - price(order?.items, request.item_ids);
}

/** In order: each test may rely on those above it, and the first to fail is the one reported. */
export const TESTS: Record<Change, Tests> = {
  cancel: [
    ["cancel.status", status("pending")],
    ["cancel.whole_order", wholeOrder],
    ["cancel.reason", reason],
  ],
  change_address: [["change_address.status", status("pending", "items_changed")]],
  change_payment: [
    ["change_payment.status", status("pending", "items_changed")],
    ["change_payment.single_payment", singlePayment],
    ["payment.own_method", ownMethod],
    ["change_payment.different_method", differentMethod],
    ["gift_card.balance", giftCardCovers],
  ],
  change_items: [
    ["change_items.status", status("pending")],
    ["items.in_order", inOrder],
    ["change_items.variant", variant],
    ["payment.own_method", ownMethod],
    ["gift_card.balance", giftCardCovers],
  ],
  return_items: [
    ["return_items.status", status("delivered")],
    ["items.in_order", inOrder],
    ["payment.own_method", ownMethod],
    ["return_items.refund_method", refundMethod],
  ],
  exchange_items: [
    ["exchange_items.status", status("delivered")],
    ["items.in_order", inOrder],
    ["exchange_items.variant", variant],
    ["payment.own_method", ownMethod],
    ["gift_card.balance", giftCardCovers],
  ],
  change_default_address: [["change_default_address.any_time", () => HOLDS]],
};

/** The rule that permits an action, when no other forbids it. */
export const leadingRule = (action: Change): string => TESTS[action][0][0];
