// A browser's tabs share one session. When it changes in one, the others start again as well.

import { drafts } from "./drafts.js";

const channel = new BroadcastChannel(`trunkline ${location.pathname}`);
let shown = null;

/** The first person that this tab is given a token for is the one whom it shows. */
export function isShown({ subject, roles }) {
  const person = JSON.stringify([subject, roles]);
  if (!shown) {
    drafts.keepFor(subject);
    channel.postMessage({ subject, person: (shown = person) });
  }
  return person === shown;
}

export function signedOut() {
  drafts.keepFor(null);
  channel.postMessage({ subject: null });
}

channel.onmessage = ({ data: { subject, person } }) => {
  drafts.keepFor(subject);
  if (shown && person !== shown) location.reload();
};
