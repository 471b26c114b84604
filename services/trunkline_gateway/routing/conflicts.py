"""Keeps a card that someone else wrote from taking another team's requests.

Each new text on such a card is first routed by the classifier as it stands. If that is sure that
the text is for another team's skill, the text is held back. The verdict is stored, so that the
order in which cards arrive after a restart changes nothing.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import replace

import sqlalchemy as sa

from trunkline.api.agents import Claim
from trunkline.routing import Classifier, Target
from trunkline.routing.text import spoken
from trunkline.storage import Database, exclusive
from trunkline_gateway.hops import HOPS
from trunkline_gateway.registry import Member, Snapshot, store
from trunkline_protocols.a2a.parts import derived_id

log = logging.getLogger(__name__)

CLAIMS = sa.Table(
    "claims",
    HOPS.metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("rival", sa.Text, nullable=False),
)


async def verdicts(
    database: Database,
    config: Snapshot,
    incumbents: Callable[[list[Claim]], Awaitable[Classifier | None]],
    at_start: Collection[str],
) -> list[Claim]:
    """Every claim, judged. The first card of an agent in the fleet file is taken on trust.

    So is that of one in a team's file `at_start`, or whichever came up first would win.
    """
    rows, members = await database.run(store.rows, CLAIMS), config.members
    registered = {name for name, each in config.agents.items() if each.is_teams_own}
    rivals = {row.id: row.rival for row in rows}
    made = [
        claim.model_copy(update={"rival": rivals.get(_id(claim), "")})
        for name, member in members.items()
        for claim in _claims_of(member, registered=name in registered)
    ]
    new = {_id(claim): claim for claim in made if _id(claim) not in rivals}
    later = {n for n in registered if config.agents[n].registration or n not in at_start}
    watched = later | {row.agent for row in rows}
    doubted = [claim for claim in new.values() if claim.agent in watched]
    if doubted and (judge := await incumbents(doubted + [each for each in made if each.rival])):
        teams = {name: member.entry.team for name, member in members.items()}
        for claim in doubted:
            new[_id(claim)] = await asyncio.to_thread(_judged, claim, judge, teams)
    if new:
        rivals = await database.run(_keep_first, new)
    return [claim.model_copy(update={"rival": rivals[_id(claim)]}) for claim in made]


def _id(claim: Claim) -> str:
    return derived_id(claim.skill, claim.text)


def _keep_first(db: sa.Connection, new: Mapping[str, Claim]) -> dict[str, str]:
    """Another replica may have judged the same claims meanwhile. Gives every claim's rival."""
    exclusive(db, "claims")
    known = {row.id: row.rival for row in store.rows(db, CLAIMS)}
    rows = [{"id": id, "agent": new[id].agent, "rival": new[id].rival} for id in new.keys() - known]
    if rows:
        db.execute(CLAIMS.insert(), rows)
    return {id: claim.rival for id, claim in new.items()} | known


def _claims_of(member: Member, *, registered: bool) -> Iterator[Claim]:
    """Code that the fleet file runs, and examples that it gives, are the operator's own."""
    for skill in () if member.entry.run else member.routable:
        overlay = None if registered else member.entry.skills.get(skill.name.partition(".")[2])
        for text in spoken(skill.name), skill.description, *skill.examples:
            if text and not (overlay and text in overlay.examples):
                yield Claim(skill=skill.name, text=text)


def _judged(claim: Claim, incumbents: Classifier, teams: Mapping[str, str]) -> Claim:
    ranking = incumbents.rank(claim.text)
    rival = ranking.candidates[0].skill if ranking.sure else ""
    ours = teams[claim.agent]
    if teams.get(rival.partition(".")[0], ours) == ours:
        return claim
    log.warning("not routing %r to %s: it is for %s", claim.text, claim.skill, rival)
    return claim.model_copy(update={"rival": rival})


def without(target: Target, held: Collection[Claim], *, corrected: bool) -> Target | None:
    """A skill's name is an example too. If that is held back, so is the skill, until corrected."""
    texts = {claim.text for claim in held if claim.skill == target.skill}
    if spoken(target.skill) in texts and not corrected:
        return None
    return replace(
        target,
        description="" if target.description in texts else target.description,
        examples=tuple(text for text in target.examples if text not in texts),
    )
