// What someone has typed or chosen in this tab. It outlasts a reload, and never its user's turn.

const PREFIX = `trunkline ${location.pathname} `;
const OWNER = "kept for";

export const drafts = {
  get: (name) => JSON.parse(sessionStorage.getItem(PREFIX + name)),

  /** A value of `null` removes it. */
  set(name, value) {
    if (value === null) sessionStorage.removeItem(PREFIX + name);
    else sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
  },

  /** Drops them all, unless they are this person's. */
  keepFor(subject) {
    if (drafts.get(OWNER) === subject) return;
    for (const key of Object.keys(sessionStorage))
      if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
    drafts.set(OWNER, subject);
  },
};
