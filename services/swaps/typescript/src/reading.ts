/** What a plain text is about. */

import type { Change, Status } from "./facts.js";
import { BOOK } from "./rulebook.js";

const LONGEST = 2000;

export function statusNamed(text: string): Status | undefined {
  const claimed = without(BOOK.unclaimed, plain(text));
  return BOOK.statuses.find(({ words }) => has(words, claimed))?.status;
}

/** In "can a cancelled order be returned?", the cancelling is only the order's state. */
export function changeNamed(text: string): Change | undefined {
  const status = statusNamed(text);
  const state = BOOK.statuses.find((each) => each.status === status);
  const rest = (state && without(state.words, plain(text))) || plain(text);
  const said = without(BOOK.set_aside, rest).replaceAll("_", " ");
  const named = BOOK.changes.find(({ words }) => has(words, said));
  return (status === "delivered" && named?.once_delivered) || named?.change;
}

export function rulesNamed(text: string): string[] {
  return BOOK.subjects.flatMap(({ words, rules }) => (has(words, plain(text)) ? rules : []));
}

/** Reading costs the square of the length. A cut could lose a "not", so it is all or nothing. */
function plain(text: string): string {
  const whole = text.length <= LONGEST ? text : "";
  return whole.toLowerCase().replaceAll("\u2019", "'").replace(/\s+/g, " ").trim();
}

const has = (words: string, text: string): boolean => new RegExp(`\\b(?:${words})`).test(text);

const without = (words: string, text: string): string => text.replace(new RegExp(words, "g"), "");
