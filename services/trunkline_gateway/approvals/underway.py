"""Changes that people have approved, from their yes until the change is made or is not.

A task cannot end, or be timed out, while such a change is under way in it or beneath it. Once it
does end, it says what became of them.
"""

from contextlib import suppress

import sqlalchemy as sa

from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.store import ApprovalRecord
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column
from trunkline_protocols.a2a import Part
from trunkline_protocols.a2a.parts import agent_message, copy, text_of
from trunkline_protocols.a2a.tasks import COMPLETED, error_of, status
from trunkline_protocols.errors import Failed, NotFound, Refused, TrunklineError

UNDERWAY = store.column.state.in_(["approved", "committed"]) & sa.exists().where(
    column.id == store.column.hop_id,
    column.approval_id == store.column.id,
    column.state == "WORKING",
)
"""Of an approval: it has been given, and its task is still at work on it."""


def unstoppable_beneath(hops: Hops, hop: Hop) -> bool:
    """Whether a task beneath this one has committed a grant, or has begun a saga."""
    return _begun_beneath(hops, hop, IS_OPEN)


def underway_beneath(hops: Hops, hop: Hop) -> bool:
    """One that waits for an answer is not under way: only the task above it could bring that."""
    approved = store.in_tree(hops, hop.root_id, UNDERWAY)
    at_work = column.state == "WORKING"
    return any(hop.id in each.path for each in approved) or _begun_beneath(hops, hop, at_work)


def _begun_beneath(hops: Hops, hop: Hop, in_state: sa.ColumnElement[bool]) -> bool:
    begun = column.committed | column.in_saga
    paths = sa.select(column.path).where(column.root_id == hop.root_id, in_state, begun)
    return any(hop.id in path for path in hops.db.scalars(paths))


def awaited(hops: Hops, followed: Hop, *, stalled: bool) -> ApprovalRecord | None:
    """The approval that this hop's agent has yet to hear of or to take up, or is down in."""
    if not ((approval := store.last_of(hops, followed)) and approval.given):
        return None
    own = approval.hop_id == followed.id
    to_commit = own and approval.state == "approved" and not approval.held
    return approval if to_commit or stalled or followed.content.outbox is not None else None


def account_for_changes(hops: Hops, hop: Hop, *, early: bool = False) -> Hop:
    """Make a hop true to the approved changes in it and beneath it, once all of them have ended.

    It is `early` if its agent ended it while one was under way, and so cannot have told of that.
    """
    made: list[ApprovalRecord] = []
    dropped: list[tuple[ApprovalRecord, TrunklineError]] = []
    unused: list[str] = []
    tree = store.in_tree(hops, hop.root_id)
    within = [each for each in tree if hop.id in (*each.path, each.hop_id)]
    for approval in (each for each in within if each.given):
        with suppress(NotFound):
            asker = hop if approval.hop_id == hop.id else hops.brief(approval.hop_id)
            if asker.task.status.state == COMPLETED:
                failures, untried = effects_not_made(hops, approval)
                dropped += [(approval, why) for why in failures]
                unused += untried
                made += [] if failures or untried or asker is hop else [approval]
            elif asker is not hop:  # which gives its own account
                dropped.append((approval, error_of(asker.task)))
    retried = [(each.terms.action, each.terms.input) for each in made]
    errors = [
        (approval.terms.action, why)
        for approval, why in dropped
        if (approval.terms.action, approval.terms.input) not in retried
    ]
    lines = [f"{action} was approved, and did not complete: {why}" for action, why in errors]
    lines += [f"{skill} was approved, and was not done." for skill in unused]
    if errors and hop.task.status.state == COMPLETED:
        refused = all(why.wire.task_state == "REJECTED" for _, why in errors)
        hop = hop.ended_by((Refused if refused else Failed)("\n".join(lines)))
    else:
        hop = adding(hop, lines)
    untold = made if early or hop.task.status.state != COMPLETED else []
    hop = adding(hop, [f"{each.terms.action} was approved, and was done." for each in untold])
    return with_remarks(hop, within)


def with_remarks(hop: Hop, approvals: list[ApprovalRecord]) -> Hop:
    """The requester is told each decider's reason, whatever the agents between made of it."""
    said = text_of(hop.task.status.message)
    for remark in (each for approval in approvals for each in approval.remarks):
        if remark not in said:
            hop = adding(hop, [remark])
    return hop


def effects_not_made(
    hops: Hops, approval: ApprovalRecord
) -> tuple[list[TrunklineError], list[str]]:
    """Why each that was sent did not complete, and the skill of each that was never sent."""
    failures, untried = [], []
    for position, effect in enumerate(approval.terms.effects):
        if effect.compensates is None:
            this = column.granted == f"{approval.id} {position}"
            tries = hops.briefs(column.root_id == approval.root_id, this)
            if not tries:
                untried.append(effect.skill)
            elif all(each.task.status.state != COMPLETED for each in tries):
                failures.append(error_of(tries[-1].task))
    return failures, untried


def adding(hop: Hop, lines: list[str]) -> Hop:
    """The hop, with these lines after what its status says."""
    if not lines:
        return hop
    ending, text = copy(hop.task.status), "\n".join(lines)
    if not ending.HasField("message"):
        return hop.with_status(status(ending.state, agent_message(text)))
    ending.message.parts.append(Part(text=text))
    return hop.with_status(ending)
