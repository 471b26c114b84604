"""A case, what an agent replied to it, and the files that hold cases."""

import json
from collections import Counter
from collections.abc import Awaitable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

import pydantic
from charset_normalizer import from_bytes

from trunkline.config.values import Section
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import File, Json


def _beside_the_cases(value: Any, info: pydantic.ValidationInfo) -> Any:
    return File.read((info.context or Path()) / value) if isinstance(value, str) else value


def _as_typed(value: Any) -> Any:
    """YAML reads a bare yes or no as a boolean."""
    return ("no", "yes")[value] if isinstance(value, bool) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _some(steps: tuple["Step", ...]) -> tuple["Step", ...]:
    """`min_length` would complain too whenever the only step has a fault."""
    if not steps:
        raise ValueError("a case needs at least one")
    return steps


Answer = Annotated[str, pydantic.BeforeValidator(_as_typed)]
Word = Annotated[str, pydantic.Field(pattern=r"^[^\x00-\x1f]*[^\s\x00-\x1f][^\x00-\x1f]*$")]


class Step(Section):
    """One request, how its questions are to be answered, and how it must end."""

    text: str = ""
    """The request's words."""
    skill: str | None = None
    """The skill to call. Without one, the words are routed."""
    input: Json | None = None
    """The skill's input, as data."""
    context: Json | None = None
    """The request's `metadata.context`."""
    files: tuple[Annotated[File, pydantic.BeforeValidator(_beside_the_cases)], ...] = ()
    """Files to send with it."""
    answers: Annotated[tuple[Answer, ...], pydantic.BeforeValidator(_listed)] = ()
    """The answers to its questions, in order."""
    approve: bool | tuple[str, ...] = True
    """Everyone approves, nobody does, or only these: "owner", and any roles and named users."""
    succeeds: bool = True
    """Whether it must complete. If not, it must be refused. A crash is no refusal."""
    contains: Annotated[tuple[str, ...], pydantic.BeforeValidator(_listed)] = ()
    """Texts that the reply must have."""
    returns: Json | None = None
    """Fields that the result's data must have."""

    @pydantic.model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text.strip() or self.skill or self.input or self.files):
            raise ValueError("a step needs a text, a skill, an input or files")
        return self

    def approves(self, approver: str) -> bool:
        return self.approve if isinstance(self.approve, bool) else approver in self.approve


class Case(Section):
    """One user's requests, and what must come of them."""

    id: Word
    """The case's name, which no other in its suite has."""
    user: Word = "alice"
    """The user who makes the requests."""
    roles: tuple[Word, ...] = ("customer",)
    """That user's roles."""
    tags: tuple[str, ...] = ()
    """Labels by which results are grouped."""
    steps: Annotated[tuple[Step, ...], pydantic.AfterValidator(_some)]
    """The requests, in order."""
    then: tuple[Step, ...] = ()
    """Requests that look at the end state. Their time and cost are not counted."""
    expect: Json | None = None
    """The end state, as the suite's `state` function gives it."""
    facts: Json = {}
    """For the suite's checks. No agent sees them."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _may_be_its_only_step(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "steps" in given:
            return given
        step = {key: value for key, value in given.items() if key in Step.model_fields}
        return {key: value for key, value in given.items() if key not in step} | {"steps": [step]}


@dataclass(frozen=True)
class Reply:
    """The end of one step: its result, or else its refusal or its open question."""

    state: str
    """The task's A2A state, such as `COMPLETED`."""
    text: str
    """The result's text, or else the refusal or the question."""
    data: Any = None
    """The result's data."""
    approvals: tuple[str, ...] = ()
    """Who was asked to approve, in order."""
    artifacts: list[tuple[str, str, Any]] = field(default_factory=list)
    """The name, text and data of each."""


class Ask(Protocol):
    """A function that calls a skill as the case's user, and gives its data."""

    def __call__(self, skill: str, /, **input: Any) -> Awaitable[Any]:
        """Call the skill, with the keywords as its input."""


def read_cases(path: Path) -> list[Case]:
    """JSON Lines: one case to a line."""
    text = from_bytes(File.read(path).content or b"").best()
    if text is None:
        raise Invalid(f"{path} is not text; save it as JSON Lines, in UTF-8")
    return checked(_lines(path, str(text)), path)


def _lines(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        try:
            if line.strip():
                yield f"line {number}", json.loads(line)
        except (ValueError, RecursionError) as error:
            why = getattr(error, "msg", "too deep")
            raise Invalid(f"{path}, line {number}: not one case in JSON: {why}") from None


def checked(found: Iterable[tuple[str, Any]], path: Path) -> list[Case]:
    """`found` has each case with its place in the file."""
    cases = []
    for place, given in found:
        try:
            cases.append(Case.model_validate(given, context=path.parent))
        except pydantic.ValidationError as error:
            raise Invalid(f"{path}, {place}: {explain(error)}") from None
    if not cases:
        raise Invalid(f"{path} has no cases")
    [(id, count)] = Counter(case.id for case in cases).most_common(1)
    if count > 1:
        raise Invalid(f"{path} has {count} cases with the id {id}; runs are paired by id")
    return cases


def append_case(path: Path, case: Case) -> None:
    if path.suffix != ".jsonl":
        raise Invalid(f"cases are saved in a .jsonl file, and {path} is not one")
    before = File.read(path).content or b"" if path.exists() else b""
    if b"\0" in before:
        raise Invalid(f"{path} is not in UTF-8, so nothing can be added to it")
    if before.strip() and any(each.id == case.id for each in read_cases(path)):
        raise Invalid(f"{path} has a case with the id {case.id} already; give another with --id")
    line = json.dumps(case.model_dump(mode="json", exclude_defaults=True))
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{line}\n" if before.endswith(b"\n") or not before else f"\n{line}\n")
    except OSError as error:
        raise Invalid(f"cannot write to {path}: {error.strerror}") from None
