"""Setting a hop, and the hops above that show its link, going again once the link is settled."""

from dataclasses import replace

from trunkline_gateway import sign_in_links as links
from trunkline_gateway.admission.messages import Admit
from trunkline_gateway.approvals.underway import account_for_changes
from trunkline_gateway.audit import audit
from trunkline_gateway.hops import Hop, Hops, column, record
from trunkline_gateway.sign_in_links import Link
from trunkline_protocols.a2a import tasks
from trunkline_protocols.a2a.parts import derived_id, user_message
from trunkline_protocols.errors import Refused, TrunklineError

_ASKS_TO_SIGN_IN = column.state == "AUTH_REQUIRED"


def connected(hops: Hops, link: Link, admit: Admit | None) -> None:
    """`admit` is None for a hop that asked just now, and so has just been admitted."""
    _settle(hops, replace(link, outcome="connected"), admit)


def refuse(hops: Hops, link: Link, why: str) -> None:
    _settle(hops, replace(link, outcome="refused", reason=why), None)


def catch_up(hops: Hops, changed: Hop) -> None:
    """For a hop that pauses with a link that was settled while it was on its way there."""
    if changed.task.status.state == tasks.AUTH_REQUIRED:
        link = links.shown_by(hops.db, hop := hops.get(changed.id))
        if link and link.outcome != "open":
            links.save(hops.db, _go_on(hops, hop, link, None))


def _settle(hops: Hops, link: Link, admit: Admit | None) -> None:
    hops.exclusive(link.root_id)
    link = replace(link, state="", flow=link.flow.model_copy(update={"attempt": None}))
    for hop in hops.where(column.root_id == link.root_id, _ASKS_TO_SIGN_IN):
        if (shown := links.shown_by(hops.db, hop)) and shown.id == link.id:
            link = _go_on(hops, hop, link, admit)
    links.save(hops.db, link)


def _go_on(hops: Hops, hop: Hop, link: Link, admit: Admit | None) -> Link:
    """One that we are showing for its agent follows its child by itself."""
    if hop.beneath.showing or hop.id in link.resumed:
        return link
    if hop.id == link.hop_id:
        record(hops, _called_again(hops, hop, link, admit))
    else:
        said = f"I have signed in to {link.agent}." if link.outcome == "connected" else link.reason
        answer = user_message(said, id=derived_id(link.id, hop.id))
        record(
            hops, hop.with_status(tasks.status(tasks.WORKING)).with_outbox(hop.addressed(answer))
        )
    return replace(link, resumed=(*link.resumed, hop.id))


def _called_again(hops: Hops, hop: Hop, link: Link, admit: Admit | None) -> Hop:
    refusal: TrunklineError | None = None
    if link.outcome == "refused":
        refusal = Refused(f"{link.reason} The call was not made.", rule="sign_in.consent")
    elif admit:
        hop, refusal = admit(hops, hop)
    if refusal is None:
        return hop.with_status(tasks.status(tasks.WORKING))
    audit(hops.db, hop.principal, "call", refusal, hop.skill, hop.id)
    return account_for_changes(hops, hop.ended_by(refusal))
