/** The two skills. Each takes a message's data part and its text. */

import { z } from "zod";

import { leadingRule } from "./checks.js";
import { Check, Question } from "./facts.js";
import { judge } from "./judge.js";
import { changeNamed, rulesNamed, statusNamed } from "./reading.js";
import type { Answer, Verdict } from "./results.js";
import { BOOK, rule } from "./rulebook.js";

/** Its text is for the caller. */
export class BadInput extends Error {}

export function check(fields: object, text: string): Verdict {
  const facts = valid(Check, fields);
  if ("order" in fields) return judge(facts);
  const [action, status] = [facts.action ?? changeNamed(text), statusNamed(text)];
  if (action === "change_default_address") return judge({ ...facts, action });
  if (!action || !status) throw new BadInput("Name the change, and the status of the order.");
  return judge({ ...facts, action, order: { status } });
}

export function answer(fields: object, text: string): Answer {
  const { question } = valid(Question, { question: text, ...fields });
  const [action, status] = [changeNamed(question), statusNamed(question)];
  const named = rulesNamed(question);
  if (status && !named.length) {
    const verdict = judge({ action, order: { status }, request: {} });
    const others = action ? [] : verdict.allowed_changes.map(leadingRule).map(rule);
    return {
      answer: `${verdict.allowed ? "Yes" : "No"}. ${verdict.rule.text}`,
      rule: verdict.rule,
      related: [...verdict.conditions, ...others],
    };
  }
  const ofAction = Object.keys(BOOK.rules).filter((id) => action && id.startsWith(`${action}.`));
  const [first, ...related] = (named.length ? named : ofAction).map(rule);
  if (!first) {
    throw new BadInput("I know of no rule on that. Ask about cancelling, changes or returns.");
  }
  return { answer: first.text, rule: first, related };
}

function valid<T>(schema: z.ZodType<T>, fields: object): T {
  const parsed = schema.safeParse(fields);
  if (parsed.success) return parsed.data;
  throw new BadInput(`bad input: ${z.prettifyError(parsed.error)}`);
}
