"""Keeps a card that someone else wrote from taking another team's requests.

Each new text on such a card is first routed by the classifier as it stands. If that is sure that
the text is for another team's skill, the text is held back. The verdict is stored, so that the
order in which cards arrive after a restart changes nothing.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from dataclasses import replace
from itertools import chain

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
    """The claims that have a rival. The first card of an agent in the fleet file is trusted.

    So is that of one in a team's file `at_start`, or whichever came up first would win.
    """
    rows, members = await database.run(store.rows, CLAIMS), config.members
    registered = {name for name, each in config.agents.items() if each.is_teams_own}
    rivals = {row.id: row.rival for row in rows}
    made = await asyncio.to_thread(_claims, members, registered)

    def contested() -> list[Claim]:
        ids = (id for id in made if rivals.get(id))
        return [Claim(skill=made[id][0], text=made[id][1], rival=rivals[id]) for id in ids]

    new = {id: Claim(skill=made[id][0], text=made[id][1]) for id in made if id not in rivals}
    later = {n for n in registered if config.agents[n].registration or n not in at_start}
    watched = later | {row.agent for row in rows}
    doubted = {id: claim for id, claim in new.items() if claim.agent in watched}
    if doubted and (judge := await incumbents([*doubted.values(), *contested()])):
        teams = {name: member.entry.team for name, member in members.items()}
        for id, claim in doubted.items():
            new[id] = await asyncio.to_thread(_judged, claim, judge, teams)
    if new:
        rivals = await database.run(_keep_first, new)
    return contested()


def _keep_first(db: sa.Connection, new: Mapping[str, Claim]) -> dict[str, str]:
    """Another replica may have judged the same claims meanwhile. Gives every claim's rival."""
    exclusive(db, "claims")
    known = {row.id: row.rival for row in store.rows(db, CLAIMS)}
    rows = [{"id": id, "agent": new[id].agent, "rival": new[id].rival} for id in new.keys() - known]
    if rows:
        db.execute(CLAIMS.insert(), rows)
    return {id: claim.rival for id, claim in new.items()} | known


def _claims(members: Mapping[str, Member], registered: set[str]) -> dict[str, tuple[str, str]]:
    """Each skill and text that is claimed, by its id."""
    made = (_claims_of(each, registered=name in registered) for name, each in members.items())
    return {derived_id(*claim): claim for claim in chain(*made)}


def _claims_of(member: Member, *, registered: bool) -> Iterator[tuple[str, str]]:
    """Code that the fleet file runs, and examples that it gives, are the operator's own."""
    for skill in () if member.entry.run else member.routable:
        overlay = None if registered else member.entry.skills.get(skill.name.partition(".")[2])
        given = set(overlay.examples if overlay else ())
        for text in spoken(skill.name), skill.description, *skill.examples:
            if text and text not in given:
                yield skill.name, text


def _judged(claim: Claim, incumbents: Classifier, teams: Mapping[str, str]) -> Claim:
    if len(set(teams.values())) == 1:
        return claim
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
