/** What the skills give. */

import { z } from "zod";

import { Change } from "./facts.js";

const Rule = z.object({ id: z.string(), text: z.string() });

export const Verdict = z.object({
  allowed: z.boolean(),
  reason: z.string(),
  rule: Rule,
  conditions: z.array(Rule),
  allowed_changes: z.array(Change),
  usable_methods: z.array(z.string()),
  alternatives: z.array(z.string()),
});
export const Answer = z.object({ answer: z.string(), rule: Rule, related: z.array(Rule) });

export type Rule = z.infer<typeof Rule>;
export type Verdict = z.infer<typeof Verdict>;
export type Answer = z.infer<typeof Answer>;

const cited = ({ text, id }: Rule): string => `${text} (rule ${id})`;

export function verdictText({ allowed, reason, rule, conditions, alternatives }: Verdict): string {
  const yes = conditions.length ? "Yes, on the conditions below" : "Yes";
  const said = `${allowed ? yes : "No"}: ${reason}. ${cited(rule)}`;
  return [said + (alternatives.length ? "\nIn stock:" : ""), ...alternatives, ...conditions.map(cited)].join("\n- ");
}

export function answerText({ answer, rule, related }: Answer): string {
  return [`${answer} (rule ${rule.id})`, ...related.map(cited)].join("\n- ");
}
