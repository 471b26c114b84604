"""Keeps a card that someone else wrote from taking another team's requests.

Each new text on such a card is first routed by the classifier as it stands. If that is sure that
the text is for another team's skill, the text is held back. The verdict is stored, so that the
order in which cards arrive after a restart changes nothing.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import sqlalchemy as sa

from trunkline.routing import Classifier, Target
from trunkline_gateway.hops import HOPS
from trunkline_gateway.registry import Member
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.extension import SkillSpec, Value

CLAIMS = sa.Table(
    "claims",
    HOPS.metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("rival", sa.Text, nullable=False),
)


class Claim(Value):
    """That requests like this text are for this skill."""

    skill: str
    text: str
    rival: str = ""
    """The other team's skill that had them already."""

    @property
    def id(self) -> str:
        return derived_id(self.skill, self.text)

    @property
    def agent(self) -> str:
        return self.skill.partition(".")[0]


def claims_of(member: Member, skills: Iterable[SkillSpec], *, registered: bool) -> Iterator[Claim]:
    """Code that the fleet file runs, and examples that it gives, are the operator's own."""
    for skill in () if member.entry.run else skills:
        overlay = None if registered else member.entry.skills.get(skill.name.partition(".")[2])
        for text in _name_of(skill.name), skill.description, *skill.examples:
            if text and not (overlay and text in overlay.examples):
                yield Claim(skill=skill.name, text=text)


def judged(claim: Claim, incumbents: Classifier, teams: Mapping[str, str]) -> Claim:
    ranking = incumbents.rank(claim.text)
    rival = ranking.candidates[0].skill if ranking.sure else ""
    ours = teams[claim.agent]
    others = teams.get(rival.partition(".")[0], ours) != ours
    return claim.model_copy(update={"rival": rival if others else ""})


def without(target: Target, held: Collection[Claim], *, corrected: bool) -> Target | None:
    """A skill's name is an example too. If that is held back, so is the skill, until corrected."""
    texts = {claim.text for claim in held if claim.skill == target.skill}
    if _name_of(target.skill) in texts and not corrected:
        return None
    return replace(
        target,
        description="" if target.description in texts else target.description,
        examples=tuple(text for text in target.examples if text not in texts),
    )


def _name_of(skill: str) -> str:
    return skill.replace(".", " ").replace("_", " ")
