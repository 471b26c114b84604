"""What a trace says of a guardrail."""

from typing import Literal

from trunkline.fleet.guardrails import InputType
from trunkline_protocols.extension import CamelValue

Outcome = Literal["passed", "masked", "blocked", "failed", "skipped"]
"""The last two are of a guardrail that gave no verdict: the text was refused, or let through."""


class GuardrailVerdict(CamelValue):
    """What one guardrail made of a hop's text. It has none of that text."""

    guardrail: str
    """The guardrail's name."""
    input_type: InputType
    """Whether the text was on its way to an agent or a model, or had come from one."""
    outcome: Outcome
    """Its verdict. With none, the text was refused (`failed`) or let through (`skipped`)."""
