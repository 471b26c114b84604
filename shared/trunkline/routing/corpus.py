"""All that a classifier is fitted on, prepared as far as it can be without running the encoder."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from trunkline.routing.corrections import OUT_OF_SCOPE, Corrections
from trunkline.routing.encoder import Encoder
from trunkline.routing.lexical import latin_part
from trunkline.routing.text import Request, normalize, read_request, spoken, words
from trunkline.routing.wordings import Wordings
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import EffectKind

ENOUGH = 7
"""How many of a skill's texts it can be routed on: its name, its description and five examples."""


@dataclass(frozen=True)
class Target:
    """A skill as its card describes it."""

    skill: str
    """The skill's name."""
    description: str = ""
    """What it does."""
    examples: tuple[str, ...] = ()
    """Things that users say to ask for it."""
    effect: EffectKind = "read"
    """Whether it only reads. The classifier must be surer of a write."""


class Corpus:
    """The skills' examples, the out-of-scope examples and the corrections."""

    def __init__(
        self,
        targets: Sequence[Target],
        encoder: Encoder | None,
        out_of_scope: Sequence[str],
        corrections: Mapping[str, str],
        earlier: "Corpus | None" = None,
    ) -> None:
        """A skill that is as it was in the `earlier` one is not read again."""
        _check(targets)
        self.targets, self.encoder = tuple(targets), encoder
        known = {OUT_OF_SCOPE, *(target.skill for target in targets)}
        self._labels = {text: label for text, label in corrections.items() if label in known}
        self.corrections = Corrections(self._labels)
        read = earlier._read if earlier else {}
        self._read: dict[Target, list[Request]] = {
            each: read.get(each) or requests_for(each) for each in map(self._amended, targets)
        }
        self.requests = {target.skill: requests for target, requests in self._read.items()}
        texts = {skill: [each.text for each in some] for skill, some in self.requests.items()}
        others = _texts(text for text in out_of_scope if not self.corrections.label(text))
        away = _texts(self.corrections.texts(OUT_OF_SCOPE))
        self.latin_only = encoder is not None and not encoder.multilingual
        self.other_scripts: Wordings | None = None
        everything = chain(*texts.values(), others)
        if self.latin_only and any(latin_part(text)[1] < 1 for text in everything):
            # To an English encoder all Chinese looks alike, so that is matched by its characters.
            self.other_scripts = Wordings(texts, others, None, away)
            texts = {skill: _latin(some) or [""] for skill, some in texts.items()}
            others, away = _latin(others), _latin(away)
        self.wordings = wordings = Wordings(texts, others, encoder, away)

        self.from_corrections = self._mended_corrections()
        """The texts that may be a user's own words."""
        firsts = chain(wordings.out_of_scope, *(some[:ENOUGH] for some in wordings.skills.values()))
        self.needed = [*dict.fromkeys([*self.from_corrections, *(each.text for each in firsts)])]
        """The texts without whose embeddings no classifier is fitted."""
        in_turn = chain.from_iterable(zip_longest(*wordings.skills.values()))
        self.texts = [*dict.fromkeys([*self.needed, *(each.text for each in in_turn if each)])]
        """All that are to be embedded: those that are needed, and then each skill's in turn."""

    def _amended(self, target: Target) -> Target:
        """A correction is an example of its skill, and of no other."""
        label = self.corrections.label
        kept = [text for text in target.examples if label(text) in (None, target.skill)]
        return replace(target, examples=(*kept, *self.corrections.texts(target.skill)))

    def _mended_corrections(self) -> set[str]:
        written = _texts(self._labels)
        mended = set(map(self.wordings.speller.mend, written + _latin(written)))
        return mended.intersection(each.text for each in self.wordings.all())


def requests_for(target: Target) -> list[Request]:
    """A skill's name and description count as two more examples of it."""
    texts = (spoken(target.skill), target.description, *target.examples)
    return _requests(texts) or [read_request("")]


def _texts(texts: Iterable[str]) -> list[str]:
    return [request.text for request in _requests(texts)]


def _requests(texts: Iterable[str]) -> list[Request]:
    return [read_request(text) for text in dict.fromkeys(map(normalize, texts)) if words(text)]


def _latin(texts: list[str]) -> list[str]:
    return [latin for latin, share in map(latin_part, texts) if share >= 0.5]


def _check(targets: Sequence[Target]) -> None:
    if not targets:
        raise Invalid("the classifier needs at least one skill")
    [(skill, count)] = Counter(target.skill for target in targets).most_common(1)
    if count > 1:
        raise Invalid(f"the skill {skill} is given {count} times; join its examples into one")
