"""A text that is to be ranked. It is encoded at most once, however often it is ranked."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from trunkline.routing.clauses import Span, possible_requests
from trunkline.routing.index import Index
from trunkline.routing.lexical import latin_part
from trunkline.routing.scoring import Features
from trunkline.routing.text import Request, normalize, read_request, words

_Script = tuple[Index, Features, float]
"""An index, what it has read of the text, and its share of the say."""


@dataclass
class Query:
    """One text, with the indexes of the classifier that is to rank it."""

    text: str
    index: Index
    other_scripts: Index | None
    latin_only: bool
    """Whether `index` can read nothing but Latin script."""
    # On Python 3.11 a `cached_property` would make every thread's encoding wait on one lock.
    _encoded: list[_Script] | None = field(default=None, init=False)

    def prepare(self) -> None:
        """Encode it now, unless it may be split and then never ranked as a whole."""
        if len(self.spans) == 1:
            self._scripts()

    def confidences(self, among: Collection[str] | None) -> dict[str, float]:
        """In each of the skills nearest to it. There are none if it has no words."""
        blended: dict[str, float] = defaultdict(float)
        for index, features, weight in self._scripts():
            for skill, confidence in index.confidences(features, among).items():
                blended[skill] += weight * confidence
        return blended

    @cached_property
    def request(self) -> Request:
        return read_request(normalize(self.text))

    @cached_property
    def spans(self) -> list[Span]:
        return possible_requests(self.text)

    def _scripts(self) -> list[_Script]:
        if self._encoded is None:
            self._encoded = self._encode()
        return self._encoded

    def _encode(self) -> list[_Script]:
        """Each script has its share of the say, and one that no example uses leaves doubt."""
        if not words(text := self.request.text):
            return []
        latin, share = latin_part(text) if self.latin_only else (text, 1.0)
        shares = ((self.index, latin, share), (self.other_scripts, text, 1 - share))
        return [
            (index, index.read(part, self.text), weight)
            for index, part, weight in shares
            if index and (weight or not self.other_scripts)
        ]
