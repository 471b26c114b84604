"""Whether replies and an end state are what a case expects. Each function gives what is wrong."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from trunkline.evals.cases import Case, Reply, Step
from trunkline.evals.suite import Suite
from trunkline_protocols.errors import Invalid

_MISSING = object()
_SHOWN = 200


def in_replies(suite: Suite, case: Case, replies: Sequence[Reply]) -> str | None:
    """By each step's own expectations, and then by the suite's checks."""
    problems = (_by(check, case, replies) for check in suite.checks)
    return in_steps(case.steps, replies) or next(filter(None, problems), None)


def _by(check: Callable[..., Any], case: Case, replies: Sequence[Reply]) -> str | None:
    """A check written as a predicate would otherwise pass just the answers that it rejects."""
    problem = check(case, replies)
    if isinstance(problem, bool):
        raise Invalid(
            f"the check {check.__name__} returned {problem}; "
            "return what is wrong as text, or None if nothing is"
        )
    return str(problem) if problem else None


def in_steps(steps: Sequence[Step], replies: Sequence[Reply], name: str = "step") -> str | None:
    for number, (step, reply) in enumerate(zip(steps, replies, strict=False), 1):
        for problem in _in_step(step, reply):
            return f"{name} {number} {problem}"
    return None


def _in_step(step: Step, reply: Reply) -> Iterator[str]:
    if reply.state != (wanted := "COMPLETED" if step.succeeds else "REJECTED"):
        yield f"ended {reply.state}, not {wanted}: {reply.text[:_SHOWN]}"
    for words in step.contains:
        if words.casefold() not in reply.text.casefold():
            yield f"does not say {words!r}: {reply.text[:_SHOWN]}"
    if step.returns is not None:
        yield from differences(step.returns, reply.data, "result", whole=False)


def differences(wanted: Any, found: Any, path: str, *, whole: bool) -> Iterator[str]:
    """Unless it is to be `whole`, an object may have more fields than are wanted."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key in wanted | found if whole else wanted:
            inner = wanted.get(key, _MISSING), found.get(key, _MISSING)
            yield from differences(*inner, f"{path}.{key}", whole=whole)
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        for index, inner in enumerate(zip(wanted, found, strict=True)):
            yield from differences(*inner, f"{path}[{index}]", whole=whole)
    elif wanted != found or isinstance(wanted, bool) != isinstance(found, bool):
        yield f"{path} is {_shown(found)}, not {_shown(wanted)}"


def _shown(value: Any) -> str:
    if value is _MISSING:
        return "absent"
    return json.dumps(value, ensure_ascii=False, default=str)[:_SHOWN]
