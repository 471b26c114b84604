"""What a fleet file says of a guardrail: an HTTP service that passes, masks or blocks text."""

import re
from typing import Annotated, Literal

from pydantic import Field, SecretStr, field_validator

from trunkline.config.values import Name, Section, Url

InputType = Literal["request", "response"]
"""Whether text is on its way to an agent or a model, or has come from one."""


class Guardrail(Section):
    """One service that speaks LiteLLM's generic guardrail format.

    See docs/how-to/add-guardrail.md.
    """

    url: Url
    """Where each text is sent, in a POST at exactly this URL."""
    name: Name | None = None
    """What traces and refusals call it. By default that is its place, such as `fleet-1`."""
    key: SecretStr | None = None
    """A key for it, which is sent as `X-API-Key`."""
    checks: Annotated[tuple[InputType, ...], Field(min_length=1)] = ("request", "response")
    """Which text it sees: that on its way to an agent or a model, that from one, or both."""
    timeout_seconds: float = Field(default=10, gt=0, le=300)
    """How long it has to answer."""
    on_failure: Literal["refuse", "allow"] = "refuse"
    """What becomes of the text if the guardrail is down or slow, or answers with no verdict."""

    @field_validator("key")
    @classmethod
    def _fits_in_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not re.fullmatch(r"[!-~]([ -~]*[!-~])?", key.get_secret_value()):
            raise ValueError("the key must be printable ASCII")
        return key


Guardrails = Annotated[tuple[Guardrail, ...], Field(max_length=10)]
