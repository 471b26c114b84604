/** What the skills take. An unknown field is refused, or a misspelt fact would pass as unknown. */

import { z } from "zod";

export const Change = z.enum([
  "cancel",
  "change_address",
  "change_payment",
  "change_items",
  "return_items",
  "exchange_items",
  "change_default_address",
]);
export const Status = z.enum([
  "pending",
  "items_changed",
  "processed",
  "delivered",
  "return_requested",
  "exchange_requested",
  "cancelled",
]);

/** Dollars on the wire, and whole cents in here, so that sums are exact. */
const Cents = z
  .union([z.string(), z.number()])
  .refine((amount) => /^\d{1,12}(\.\d{1,2}0*)?$/.test(String(amount)), "not an amount of money")
  .transform((amount) => Math.round(Number(amount) * 100));

const USD = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

export const dollars = (cents: number): string => USD.format(cents / 100);

const MethodId = z.string().trim().min(1).max(200);
const Item = z.strictObject({ item_id: z.string(), product_id: z.string(), price: Cents });
const Payment = z.strictObject({
  transaction_type: z.enum(["payment", "refund"]),
  amount: Cents,
  payment_method_id: MethodId,
});
const Method = z
  .strictObject({
    id: MethodId,
    source: z.enum(["credit_card", "gift_card", "paypal"]),
    brand: z.string().nullish(),
    last_four: z.string().nullish(),
    balance: Cents.nullish(),
  })
  .refine(
    ({ source, balance }) => (source === "gift_card") === (balance != null),
    "a gift card needs a balance, and no other method has one",
  );
const Order = z.strictObject({
  status: Status,
  items: z.array(Item).nullish(),
  payment_history: z.array(Payment).nullish(),
});
const Request = z.strictObject({
  reason: z.string().nullish(),
  item_ids: z.array(z.string()).nullish(),
  new_item_ids: z.array(z.string()).nullish(),
  payment_method_id: z.string().nullish(),
});

/** A fact that is left out is unknown, and the rules that need it become conditions. */
export const Check = z.strictObject({
  action: Change.nullish(),
  order: Order.nullish(),
  request: Request.default({}),
  variants: z.array(Item.extend({ available: z.boolean(), label: z.string().default("") })).nullish(),
  methods: z.array(Method).nullish(),
});
export const Question = z.strictObject({ question: z.string().min(1) });

export type Change = z.infer<typeof Change>;
export type Status = z.infer<typeof Status>;
export type Method = z.infer<typeof Method>;
export type Order = z.infer<typeof Order>;
export type Check = z.infer<typeof Check>;
