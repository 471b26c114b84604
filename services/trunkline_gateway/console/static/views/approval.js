// One approval, for someone who was given its link.

import { api, at, session, unlessHidden } from "../lib/api.js";
import { rememberDestination } from "../lib/destination.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { approvalCard } from "../parts/approval.js";
import { button, empty, view } from "../parts/widgets.js";

export function approval({ me, id, signal }) {
  const hidden = new AbortController();

  async function load() {
    const [request, decidable] = await Promise.all([
      api.get(at`api/approvals/${id}`).catch(unlessHidden),
      api.all("api/approvals", { detail: true }),
    ]);
    if (!request) hidden.abort(); // each asking is a refusal in the audit log
    const next = decidable.find((each) => each.task === request?.task && each.id !== id);
    return { request, next };
  }

  function draw({ request, next }) {
    if (!request) return notTheirs(me);
    const { task, requester } = request;
    return [
      approvalCard(
        request,
        page.refresh,
        requester === me.subject && h("a", { href: at`#/tasks/${task}` }, "See the task"),
      ),
      next &&
        h(
          "p.notice.warn",
          { role: "status" },
          "The same request asks for something more. ",
          h("a", { href: at`#/approvals/${next.id}` }, "See what it asks"),
        ),
    ];
  }

  const page = live({ load, draw, seconds: 3, signal: AbortSignal.any([signal, hidden.signal]) });
  return h("div.narrow", view({ title: "Approval" }, page));
}

function notTheirs(me) {
  rememberDestination();
  return empty(
    "lock",
    "There is no such approval for you",
    `You are signed in as ${me.subject}. It may be someone else's, or the link may be cut short.`,
    button("Sign in as someone else", () => session.end().then(() => location.reload())),
  );
}
