// Numbers, times and the gateway's own words, as people read them.

const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const UNITS = { day: 86_400, hour: 3600, minute: 60 };

const STAGES = {
  conversation: "It stayed with the agent in hand",
  small_talk: "Small talk",
  person: "A wish for a person",
  named: "The caller named the skill",
  owner: "Its agent owns the conversation",
  rule: "A routing rule matched",
  classifier: "The classifier chose it",
  several: "There were several requests in one",
  model: "A language model chose it",
  question: "The user chose it when asked",
  fallback: "Nothing else fitted, so it went to the fallback",
  handoff: "A declared handoff",
};

export const count = (number) => number.toLocaleString();
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clock = (seconds) => CLOCK.format(seconds * 1000);
export const sum = (list, valueOf) => list.reduce((total, each) => total + valueOf(each), 0);

/** Only all is 100%, and only none is 0%. */
export function percent(share) {
  if (share > 0.99 && share < 1) return `${Math.floor(share * 1000) / 10}%`;
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`;
}

/** A price is in whatever currency the fleet file uses, so it has no symbol. */
export function cost(amount) {
  if (amount === null) return "unknown";
  return Number(amount).toLocaleString(undefined, {
    minimumFractionDigits: 2,
    maximumFractionDigits: amount < 1 ? 6 : 2,
  });
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${seconds.toFixed(1)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return `${Math.round(seconds / 3600)} h`;
}

export function fromNow(seconds) {
  const ahead = seconds - Date.now() / 1000;
  const [unit, size] = Object.entries(UNITS).find(([, each]) => Math.abs(ahead) >= each) ?? [];
  if (!unit) return ahead > 5 ? "in under a minute" : "just now";
  return RELATIVE.format(Math.round(ahead / size), unit);
}

export function sentence(text) {
  return text.replace(/^[a-z]/, (first) => first.toUpperCase()).replace(/[^.?!]$/, "$&.");
}

export function whyRouted({ skill, stage, confidence, why }) {
  if (!skill)
    return ["several", "small_talk"].includes(stage) ? STAGES[stage] : "No skill was a sure fit";
  const how = (STAGES[stage] ?? stage) + (confidence ? `, ${percent(confidence)} sure` : "");
  return why ? `${how}. ${why}` : how;
}
