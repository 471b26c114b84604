"""What admission decides on, whichever protocol it came by and whatever it is for."""

from collections.abc import Collection, Set
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple, Protocol, Self, TypeVar

from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline_gateway.hops import Hop, Hops
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.a2a import SendMessageRequest
from trunkline_protocols.a2a.parts import (
    PLAIN_TYPES,
    fields_of,
    files_of,
    in_metadata,
    text_of,
    user_message,
)
from trunkline_protocols.errors import TrunklineError
from trunkline_protocols.extension import CONFIRM, Approvers, EffectKind, File, Json

T = TypeVar("T")


class Kind(StrEnum):
    """The four ways in which a task is set to work."""

    CALL = "call"
    HANDOFF = "handoff"
    ANSWER = "answer"
    RESUMPTION = "resumption"
    """Someone has approved what it asked."""


@dataclass(frozen=True)
class Input:
    """What a request carries. Each view is read on first use, and may raise `Invalid`."""

    stored_form: SendMessageRequest
    """Hops are kept as A2A tasks. Only a target reads this, to make what it will send."""

    @classmethod
    def of(cls, text: str = "", fields: Json | None = None) -> Self:
        return cls(SendMessageRequest(message=user_message(text, fields)))

    @cached_property
    def text(self) -> str:
        return text_of(self.stored_form.message)

    @cached_property
    def fields(self) -> Json | None:
        """None unless its data is one object."""
        return fields_of(self.stored_form.message)

    @property
    def is_only_fields(self) -> bool:
        """Whether its parts say nothing but `fields`, which is all that policy is shown."""
        parts = self.stored_form.message.parts
        other_data = self.fields is None and any(part.HasField("data") for part in parts)
        labelled = any(
            part.metadata.fields or part.filename or part.media_type not in PLAIN_TYPES
            for part in parts
        )
        return not (self.text.strip() or self.files or other_data or labelled)

    @cached_property
    def files(self) -> list[File]:
        return files_of(self.stored_form.message)

    @property
    def parts(self) -> int:
        return len(self.stored_form.message.parts)

    @property
    def options(self) -> Collection[str]:
        """The names of those that it has, such as `grant` or `contract`."""
        return self.stored_form.message.metadata.fields.keys()

    def option(self, name: str, kind: type[T]) -> T | None:
        return in_metadata(self.stored_form.message, name, kind)


@dataclass(frozen=True)
class Request:
    """Someone's wish to have a target act on an input."""

    kind: Kind
    principal: Principal
    target: str
    """A skill or a queue, or "" while the router is unsure."""
    effect: EffectKind
    input: Input
    in_person: bool = False
    """Its user sent it with their own token, and no agent or machine did."""
    guessed: bool = False
    """It is an answer, and which question it is to was worked out from the words."""
    is_first: bool = False
    """Its message named no conversation, so it begins one, and has no earlier task to look for."""
    model: str = ""
    """The model that it is a call to, if it is one. Its input is then empty."""

    @property
    def is_a_guessed_answer(self) -> bool:
        """By us, or at the task above, whose agent has passed the answer on."""
        return self.guessed or (self.kind is Kind.ANSWER and bool(self.input.option(CONFIRM, bool)))

    @property
    def opens(self) -> bool:
        """Whether its target is new to the task. If not, it goes on as it was allowed to."""
        return self.kind in (Kind.CALL, Kind.HANDOFF)


class Target(Protocol):
    """All that the stages need of whatever a request is for."""

    @property
    def name(self) -> str: ...

    @property
    def confirms(self) -> bool:
        """Whether it will itself show a write that was chosen from words."""

    @property
    def knows_repeats(self) -> bool:
        """Whether it will make an effect once, however often that is sent."""

    def approvers(self, hop: Hop, at: "Admission") -> Set[str | Approvers]:
        """Who must approve a request, before it is sent."""

    def authorize(self, hop: Hop, request: Request, fields: Json | None) -> str:
        """The rule that allows it. Raises `Denied`."""

    def prepare(self, hop: Hop, at: "Admission") -> Hop:
        """The hop as it is to be stored: with an outbox, if anything is to be sent."""


@dataclass(frozen=True)
class Admission:
    """All that a stage is given beside the hop. It runs in a transaction, and so awaits nothing."""

    request: Request
    target: Target
    parent: Hop | None
    """The hop that is calling or, in a handoff, this one as its last owner left it."""
    config: Snapshot
    hops: Hops
    credentials: Credentials
    issuer: Issuer


class Ruling(NamedTuple):
    """A hop as far as the stages took it, and the refusal that stopped them, if any."""

    hop: Hop
    refusal: TrunklineError | None
