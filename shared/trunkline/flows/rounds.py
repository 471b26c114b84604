"""Patterns that go round until a condition in code holds: refining a draft, and a group chat."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeVar

from pydantic import FiniteFloat

from trunkline.config.schemas import omit_docstring
from trunkline.flows.steps import section
from trunkline.kit.call import Call
from trunkline_protocols.errors import Invalid, Refused
from trunkline_protocols.extension import Contract, Value

T = TypeVar("T")


class Score(Value, json_schema_extra=omit_docstring):
    """An evaluator's judgement of one draft."""

    value: FiniteFloat
    """How good the draft is. Higher is better."""
    feedback: str = ""
    """What the next draft should do better."""


@dataclass(frozen=True)
class Attempt(Generic[T]):
    """One draft, with its score."""

    draft: T
    """The draft."""
    score: Score
    """What the judge made of it."""


@dataclass(frozen=True)
class Refined(Generic[T]):
    """The result of refining: every attempt, and why they stopped."""

    attempts: tuple[Attempt[T], ...]
    """Each draft with its score, in order."""
    stop: Literal["passed", "rounds", "plateau"]
    """Why it stopped."""
    accepted: bool = False
    """It fell short, and a person took it as it is."""

    @property
    def best(self) -> Attempt[T]:
        """The attempt with the highest score."""
        return max(self.attempts, key=lambda attempt: attempt.score.value)

    @property
    def record(self) -> str:
        """A line for each attempt, with its score and its feedback."""
        scores = enumerate((attempt.score for attempt in self.attempts), start=1)
        return "\n".join(f"Draft {n} scored {s.value:g}. {s.feedback}".strip() for n, s in scores)


async def ask_the_caller(call: Call, refined: Refined[T]) -> bool:
    why = "stopped improving" if refined.stop == "plateau" else "ran out of rounds"
    shown = f"It {why}.\n{refined.record}\n\nThe best draft:\n{refined.best.draft}\n\nWill it do?"
    choices = {"accept": "Yes, accept it", "reject": "No, reject it"}
    return await call.ask(shown, choices) == "accept"


async def refine(
    call: Call,
    draft: Callable[[Call, Attempt[T] | None], Awaitable[T]],
    judge: Callable[[Call, T], Awaitable[Score]],
    *,
    target: float,
    rounds: int = 3,
    min_gain: float = 0,
    patience: int = 1,
    escalate: Callable[[Call, Refined[T]], Awaitable[bool]] | None = ask_the_caller,
) -> Refined[T]:
    """Write drafts and judge them, until one is good enough.

    Each draft is given the best attempt so far, with its feedback.

    It stops at `target`, after `rounds`, or once `patience` drafts in a row have failed to beat the
    best by `min_gain`. Short of the target, `escalate` puts the best draft and the record to a
    person, whose no is `Refused`. With None, the caller must look at `stop` itself.
    """
    if rounds < 1:
        raise Invalid(f"refining needs at least 1 round, not {rounds}")
    refined: Refined[T] = Refined((), "rounds")
    flat = 0
    for _ in range(rounds):
        best = refined.best if refined.attempts else None
        made = await draft(call, best)
        score = await judge(call, made)
        refined = replace(refined, attempts=(*refined.attempts, Attempt(made, score)))
        if score.value >= target:
            return replace(refined, stop="passed")
        gain = round(score.value - best.score.value, 9) if best else None
        flat = 0 if gain is None or (gain > 0 and gain >= min_gain) else flat + 1
        if flat >= max(patience, 1):
            refined = replace(refined, stop="plateau")
            break
    call.unsure(f"the best draft scored {refined.best.score.value:g}, short of {target:g}")
    if escalate is None:
        return refined
    if not await escalate(call, refined):
        raise Refused("No draft was good enough, and the best was rejected.")
    return replace(refined, accepted=True)


class Remark(Value, json_schema_extra=omit_docstring):
    """What one member of a group chat said in one turn."""

    speaker: str
    """The member's name."""
    text: str
    """What it said."""

    def __str__(self) -> str:
        return f"{self.speaker}: {self.text}"


@dataclass(frozen=True)
class Discussion:
    """The result of a group chat."""

    remarks: tuple[Remark, ...]
    """All that was said, in order."""
    stop: Literal["settled", "turns"]
    """Why it ended."""


async def group_chat(
    call: Call,
    topic: str,
    members: Mapping[str, Callable[[Call, str, Sequence[Remark]], Awaitable[str]]],
    *,
    until: Callable[[Sequence[Remark]], bool],
    turns: int = 12,
    window: int = 6,
    characters: int = 2000,
    choose: Callable[[Call, Sequence[Remark]], Awaitable[str | None]] | None = None,
) -> Discussion:
    """Let several members discuss a topic, in turns.

    Members can only read. Each hears the last `window` remarks, cut to `characters` each.

    They speak in order, unless `choose` names a member. `until` is given every remark.
    """
    if len(members) < 2 or window < 1:
        raise Invalid("a group chat needs at least 2 members, and a window of at least 1")
    names = list(members)
    remarks: list[Remark] = []
    for _ in range(turns):
        heard = [r.model_copy(update={"text": r.text[:characters]}) for r in remarks[-window:]]
        in_turn = names[(names.index(remarks[-1].speaker) + 1) % len(names) if remarks else 0]
        chosen = await choose(call, heard) if choose else None
        name = chosen if chosen is not None and chosen in members else in_turn

        def speak(call: Call, name: str = name, heard: list[Remark] = heard) -> Awaitable[str]:
            return members[name](call, topic, heard)

        said = await section(call, name, speak, contract=Contract(read_only=True))
        remarks.append(Remark(speaker=name, text=said.value))
        if until(remarks):
            return Discussion(tuple(remarks), "settled")
    call.unsure(f"the discussion was not settled in {turns} turns")
    return Discussion(tuple(remarks), "turns")
