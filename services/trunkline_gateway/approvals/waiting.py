"""Putting an approval to people on the tasks that wait for it, and sending back its outcome."""

import json
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from trunkline.api.people import ApprovalState
from trunkline.dialogue.consent import NOTHING_CHANGED, code_of
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.store import ApprovalRecord
from trunkline_gateway.hops import Hop, Hops, column, record
from trunkline_protocols.a2a import Message, parts
from trunkline_protocols.a2a.tasks import INPUT_REQUIRED, WORKING, set_status, status
from trunkline_protocols.errors import Refused
from trunkline_protocols.extension import OWNER, Effect, in_words, one_with


def waiting_on(hops: Hops, approval: ApprovalRecord) -> list[Hop]:
    """The task that asked, then each waiting ancestor."""
    line = [hops.get(hop_id) for hop_id in (approval.hop_id, *reversed(approval.path))]
    return [hop for hop in line if hop.waiting and hop.consent.approval_id == approval.id]


def is_later(hops: Hops, approval: ApprovalRecord) -> bool:
    """Whether its owner has seen another in this tree, so that a yes may be meant for that."""
    withdrew = sa.exists().where(column.root_id == approval.root_id, column.withdrew)
    others = store.in_tree(hops, approval.root_id, store.column.id != approval.id)
    return any(each.state != "pending" or each.deciders for each in others) or bool(
        hops.db.scalar(sa.select(withdrew))
    )


def showing(hops: Hops, hop: Hop, approval: ApprovalRecord, preface: str = "") -> Hop:
    asked, task = question(approval, preface, later=is_later(hops, approval)), parts.copy(hop.task)
    task.status.Clear()  # replaced, so not kept in the history
    set_status(task, status(INPUT_REQUIRED, asked))
    return hop.with_task(task).with_approval(approval.id)


def close(hops: Hops, approval: ApprovalRecord, state: ApprovalState, reason: str = "") -> None:
    """The outcome and its deliveries commit together, so no restart can come between them."""
    approval = store.save(hops.db, replace(approval, state=state, reason=reason))
    for hop in waiting_on(hops, approval):
        record(hops, resumed(hop, approval))


def refuse(hops: Hops, approval: ApprovalRecord, state: ApprovalState, why: str) -> None:
    close(hops, approval, state, f"{why} {nothing_changed(hops, approval.root_id)}")


def resumed(hop: Hop, approval: ApprovalRecord) -> Hop:
    decision, agent = approval.decision, approval.terms.action.partition(".")[0]
    waiting = f"Approved. Waiting for {agent} to carry it out."
    said = parts.agent_message("\n".join([waiting, *approval.remarks]))
    hop = hop.with_approval(approval.id)
    hop = hop.with_status(status(WORKING, said if decision.approved else None))
    if hop.content.outbox is None:
        data = {"decision": decision.model_dump()}
        answer = parts.user_message("yes" if decision.approved else "no", data, id=approval.id)
        return hop.with_outbox(hop.addressed(answer))
    # The gateway was holding it, so after a no its agent never hears of it.
    return hop if decision.approved else hop.ended_by(Refused(decision.reason))


def nothing_changed(hops: Hops, root_id: str) -> str:
    """What to say of a change that was stopped before it began, if others went before it."""
    if store.in_tree(hops, root_id, store.column.state == "committed"):
        return "That change was not made. What was approved before it is not undone."
    return NOTHING_CHANGED


def question(approval: ApprovalRecord, preface: str, *, later: bool) -> Message:
    """The summary is the agent's. The effects are listed by us, since they are what is granted."""
    lines = [preface, approval.summary]
    if approval.terms.effects:
        lines += ["This allows only:", *map(_described, approval.terms.effects)]
    others = approval.approvers or one_with(approval.role or "")
    if approval.approver == OWNER:
        then = f" It then needs approval by {others}." if approval.role else ""
        yes = f'"yes {code_of(approval.id)}"' if later else "yes"
        lines.append(f"Answer {yes} or no.{then}")
    else:
        so_far = f" So far {approved_by(approval)} approved." if approval.seconders else ""
        lines += approval.remarks
        how = "cancel the task" if approval.requester.startswith("agent:") else "say no"
        lines.append(f"Waiting for {others} to approve.{so_far} To withdraw it, {how}.")
    data = {"approval": approval.shown.model_dump(mode="json")}
    return parts.agent_message("\n".join(filter(None, lines)), data)


def approved_by(approval: ApprovalRecord) -> str:
    """Those who have approved it after its owner, as the requester is told."""
    return in_words([approval.called(*each) for each in approval.seconders.items()], "and")


def missing_notice(agents: Sequence[str]) -> str:
    if not agents:
        return ""
    are, them = ("are", "one of them") if agents[1:] else ("is", "it")
    return f"{' and '.join(agents)} {are} unavailable, and your request may be meant for {them}.\n"


def _described(effect: Effect) -> str:
    fields = ", ".join(f"{name} {json.dumps(value)}" for name, value in effect.input.items())
    undoing = "" if effect.compensates is None else " (only to undo a change that cannot finish)"
    return f"- {effect.skill}: {fields}{undoing}"
