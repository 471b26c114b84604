"""Which of the skills' own examples a correction sends elsewhere."""

from collections.abc import Iterable, Sequence

from trunkline.api.agents import Move
from trunkline.fleet.sections import Rule
from trunkline.routing import Classifier
from trunkline.routing.classifier import routed_text
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline.routing.rules import matching_rule
from trunkline_protocols.extension import SkillSpec

COMPARED = 100
"""A correction bears only on what lies near it, so a large fleet's other examples are not tried."""


def moves(
    text: str,
    before: Classifier,
    after: Classifier,
    skills: Iterable[SkillSpec],
    rules: Sequence[Rule],
) -> list[Move]:
    """The examples that reached their own skill before the text was corrected, and do not after."""

    def routed(classifier: Classifier, example: str) -> str | None:
        if label := classifier.corrected(example):
            return None if label == OUT_OF_SCOPE else label
        if skill := matching_rule(rules, example):
            return skill
        ranking = classifier.rank(example)
        return ranking.candidates[0].skill if ranking.sure else None

    near = before.nearest_examples(text, COMPARED)
    return [
        Move(text=example, skill=skill.name, to=to)
        for skill in skills
        for example in dict.fromkeys(skill.examples)
        if routed_text(example) in near or before.corrected(example) != after.corrected(example)
        if (to := routed(after, example)) != skill.name and routed(before, example) == skill.name
    ]
