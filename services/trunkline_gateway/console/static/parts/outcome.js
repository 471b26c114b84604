// How an approval stands, in the same words wherever it is shown.

import { h } from "../lib/dom.js";
import { badge, muted } from "./widgets.js";

const OUTCOMES = {
  pending: ["waiting", "warn"],
  underway: ["not finished", "busy"],
  approved: ["approved", "good"],
  completed: ["approved", "good"],
  not_completed: ["not completed", "bad"],
  denied: ["denied", "bad"],
  refused: ["refused", "bad"],
  withdrawn: ["withdrawn", "neutral"],
  expired: ["expired", "neutral"],
};

export const outcomeTone = ({ outcome }) => OUTCOMES[outcome][1];
export const outcomeBadge = ({ outcome }) => badge(...OUTCOMES[outcome]);

const oneWith = (role) => `${/^[aeio]/i.test(role) ? "an" : "a"} ${role}`;

/** Whoever is to decide next. */
export function awaited({ approver, approvers }) {
  if (approver === "owner") return "its owner";
  if (!approvers) return oneWith(approver);
  const { users, role, count } = approvers;
  const anyone = role ? [count === 1 ? oneWith(role) : `those with the role ${role}`] : [];
  const list = new Intl.ListFormat("en-GB", { type: count === 1 ? "disjunction" : "conjunction" });
  const some = count > 1 && (role || count < users.length);
  return (some ? `${count} of ` : "") + list.format([...users, ...anyone]);
}

function people(byCapacity) {
  const named = ([capacity, name]) => {
    if (capacity === `user:${name}`) return name;
    return name ? `${name} (${capacity})` : `the ${capacity}`;
  };
  return Object.entries(byCapacity).map(named).join(" and ");
}

/** For its requester or an approver, who are also told why. */
export function news(request) {
  const { action, outcome, requester, denier, decidable, agreed, reason, failure } = request;
  const sentences = {
    pending: [
      !decidable && `Waiting for ${awaited(request)} to decide.`,
      agreed && `${agreed} approved so far.`,
    ],
    underway: [`This was approved, and is waiting for ${action.split(".")[0]} to carry it out.`],
    approved: ["This was approved."],
    completed: ["This was approved. Its task has completed."],
    not_completed: ["This was approved, but it did not complete."],
    denied: [`This was denied by ${people(denier)}.`],
    refused: ["This got a yes, but the gateway refused it."],
    withdrawn: [`This was withdrawn${"owner" in denier ? ` by ${requester}` : ""}.`],
    expired: ["This has expired."],
  }[outcome];
  return [...sentences, failure || reason].filter(Boolean).join(" ");
}

/** For a trace, which has no content. */
export function approvalLine(approval) {
  const { action, outcome, deciders, denier } = approval;
  const ending = {
    pending: `waiting for ${awaited(approval)}`,
    not_completed: "it did not complete",
    denied: `denied by ${people(denier)}`,
    refused: "refused by the gateway",
    withdrawn: people(denier) && `withdrawn by ${people(denier)}`,
  }[outcome];
  const story = [people(deciders) && `agreed by ${people(deciders)}`, ending];
  return h(
    "div.row",
    outcomeBadge(approval),
    h("code.name", action),
    muted(story.filter(Boolean).join("; ")),
  );
}
