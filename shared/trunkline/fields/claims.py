"""A mention with the fields that it may be for, and the ways of narrowing those down."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from trunkline.fields.cues import Cues
from trunkline.fields.field import CALENDAR, Field
from trunkline.fields.passage import Mention
from trunkline.fields.senses import Sense
from trunkline.fields.vocabulary import GENERIC


@dataclass(frozen=True)
class Claim:
    """A mention, and the fields that it may be for as far as its own words tell."""

    mention: Mention
    cues: Cues
    senses: list[Sense]
    strength: int = 0
    """How plainly its words name the field, as `Sense.affinity` counts."""

    def among(self, senses: Iterable[Sense], strength: int = 0) -> "Claim":
        return replace(self, senses=list(senses), strength=strength)

    def changed(self, **changes: Any) -> "Claim":
        return replace(self, mention=replace(self.mention, **changes))

    def doubted(self, is_doubtful: object = True) -> "Claim":
        return self.changed(sure=False) if is_doubtful else self

    def matching(self, said: Iterable[str]) -> "Claim":
        """With the fields that these words name best. With none, if they name none."""
        words = set(said)
        scores = [(s.affinity(words), sum(s.affinity([w]) for w in words)) for s in self.senses]
        best = max(scores, default=(0, 0))
        chosen = [s for s, score in zip(self.senses, scores, strict=True) if score == best]
        return self.among(chosen if best[0] else (), best[0])

    def by_its_words(self) -> "Claim":
        """By the words just after it, those just before it, or else the rest of its clause."""
        for said in (self.mention.unit, self.cues.label, *([w] for w in self.cues.nearby)):
            found = self.matching(said)
            if found.senses and (len(found.senses) < len(self.senses) or found.strength > 1):
                return found
        return self

    def by_a_telling_word(self) -> "Claim":
        """By the nearest word that is not said of all its fields."""
        senses = self.senses
        shared = GENERIC.union(frozenset.intersection(*(s.words for s in senses)) if senses else ())
        # "Flight" does not point to `return_flight`, nor "trip" to "the end of the trip".
        is_a_range = len(senses) == 2 and all(s.role and s.field.kind in CALENDAR for s in senses)
        if is_a_range and not self.cues.role:
            return self
        for word in (*self.cues.label, *self.cues.nearby):
            found = self.matching([word] if word not in shared else [])
            if len(found.senses) == 1 or found.strength > 1:
                return found
        return self

    def by_role(self, asked: Field | None) -> "Claim":
        """By "from" and "until", "at least" and "under", "arriving" and "returning"."""
        role, senses = self.cues.role, self.senses
        is_a_bound = any(sense.role is role and sense.is_a_bound for sense in senses)
        claim = self.doubted(self.cues.is_a_limit and not is_a_bound)
        if role is None:
            return claim
        if same := [sense for sense in senses if sense.role is role]:
            return claim.among(same, max(self.strength, 1))
        if self.cues.is_a_deadline:
            return claim
        if neutral := [sense for sense in senses if sense.role is None]:
            return claim.among(neutral, self.strength)
        answers = not self.mention.role and [sense.field for sense in senses] == [asked]
        return claim.changed(sure=False, faint=True) if answers else claim.among(())
