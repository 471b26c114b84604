"""Holding an agent to the contract that it was delegated with.

A caller gives the schema and an agent the data, and the gateway checks them in a transaction. So
validation must end in time, whoever wrote either.
"""

import json
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from jsonschema.exceptions import best_match
from pydantic_core import SchemaError, SchemaValidator, core_schema
from referencing import Registry
from referencing.exceptions import Unresolvable

from trunkline.frozen import replace
from trunkline_gateway.admission.request import Admission
from trunkline_gateway.hop_parts import NO_CONTRACT
from trunkline_gateway.hops import Hop
from trunkline_protocols.a2a.parts import data_of
from trunkline_protocols.a2a.tasks import answer_of, reported_provenance
from trunkline_protocols.errors import Breach, Denied, Invalid
from trunkline_protocols.extension import CONTRACT, Contract, Json


def bind_contract(hop: Hop, at: Admission) -> Hop:
    """A contract can narrow what its caller may do, and never widen it."""
    if not at.request.opens or hop.queue or at.request.model:
        return hop
    bounds = at.parent.permit.bounds if at.parent else ()
    if any(hop.agent not in sources and hop.skill not in sources for sources in bounds):
        why = f"{hop.skill} is not among the sources that the contract allows"
        raise Denied(why, rule="contract.sources")
    contract = at.request.input.option(CONTRACT, Contract) or hop.content.contract
    if contract is NO_CONTRACT and not bounds:
        return hop
    if contract.read_only and hop.effect == "write":
        why = f"the contract is read-only, and {hop.skill} writes"
        raise Denied(why, rule="contract.read_only")
    if contract.output_schema is not None:
        check_schema(contract.output_schema)
    if contract.sources is not None:
        bounds += (contract.sources,)
    left = min(hop.delivery.seconds_left, contract.seconds or math.inf)
    return replace(
        hop,
        permit=replace(hop.permit, bounds=bounds),
        delivery=replace(hop.delivery, seconds_left=left),
        content=replace(hop.content, contract=contract),
    )


def check_result(hop: Hop) -> None:
    contract = hop.content.contract
    if contract.tools is None and not contract.output_schema:
        return
    answer = answer_of(hop.task)
    if contract.tools is not None:
        for tool in set(reported_provenance(answer).tools) - set(contract.tools):
            raise Breach(f"{hop.agent} used {tool}, which its contract does not allow")
    if contract.output_schema and (
        problem := misfit(contract.output_schema, data_of(answer, float))
    ):
        where = f"{problem.json_path} fails {problem.validator}: {problem.validator_value}"
        raise Breach(f"the result of {hop.skill} does not fit its contract ({where})")


_MOST_SECONDS = 2
_WHOSE = "the contract's output_schema"
_UNINTERRUPTIBLE = re.compile(r'"(patternProperties|unevaluatedItems|unevaluatedProperties)":')
_deadline = ContextVar[float]("deadline")

Keyword = Callable[[Any, Any, Any, Any], Iterable[ValidationError] | None]


def check_schema(schema: Json) -> None:
    if problem := misfit(Draft202012Validator.META_SCHEMA, schema, _PATTERNS):
        raise Invalid(f"{_WHOSE} is malformed: {problem.message}")
    if found := _UNINTERRUPTIBLE.search(json.dumps(schema)):
        raise Invalid(f"{_WHOSE} may not use {found[1]}, whose cost has no bound")


def misfit(
    schema: Any, data: object, formats: FormatChecker | None = None, *, whose: str = _WHOSE
) -> Any:
    """The `ValidationError` that best says how the data does not fit, if it does not."""
    _deadline.set(time.thread_time() + _MOST_SECONDS)
    # With a registry of its own, the validator fetches no `$ref`.
    validator = _Timed(schema, registry=Registry(), format_checker=formats)
    try:
        return best_match(validator.iter_errors(data))
    except (Unresolvable, RecursionError):
        raise Invalid(f"{whose} has a $ref that leads nowhere") from None
    except Invalid as error:
        raise Invalid(str(error).replace(_WHOSE, whose)) from None


def _compiled(pattern: str) -> SchemaValidator:
    """For pydantic's engine, which takes linear time. Python's own can take for ever."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError:
        why = "is malformed or too large, or uses look-around or a back-reference"
        raise Invalid(f"{_WHOSE} has a pattern that {why}") from None


def _pattern(validator: Any, pattern: str, data: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(data, str) and not _compiled(pattern).isinstance_python(data):
        yield ValidationError("it does not match the pattern")


def _unique(validator: Any, unique: bool, data: Any, schema: Any) -> Iterator[ValidationError]:
    """The library compares every two items, if it cannot sort them."""
    items = data if unique and isinstance(data, list) else []
    if len({json.dumps(item, sort_keys=True) for item in items}) < len(items):
        yield ValidationError("its items are not unique")


def _timed(keyword: Keyword) -> Keyword:
    def check(*arguments: Any) -> Iterable[ValidationError] | None:
        if time.thread_time() > _deadline.get():
            raise Invalid(f"{_WHOSE} takes over {_MOST_SECONDS} s to check; make it simpler")
        return keyword(*arguments)

    return check


def _evolve(validator: Any, *, schema: Any, **changes: Any) -> Any:
    """A subschema that names a dialect would be passed to a validator with no time limit."""
    if isinstance(schema, dict) and "$schema" in schema:
        schema = {key: value for key, value in schema.items() if key != "$schema"}
    return _library_evolve(validator, schema=schema, **changes)


_KEYWORDS = {**Draft202012Validator.VALIDATORS, "pattern": _pattern, "uniqueItems": _unique}
_Timed = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {name: _timed(keyword) for name, keyword in _KEYWORDS.items()}
)
_library_evolve, _Timed.evolve = _Timed.evolve, _evolve
_PATTERNS = FormatChecker(formats=())
_PATTERNS.checks("regex")(lambda given: not isinstance(given, str) or bool(_compiled(given)))
