"""Who read each field of a skill's input, for the trace and for the user who confirms it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from trunkline_protocols.extension import Decider, Json

Source = Literal["given", "code", "carried", "model", "human"]
DECIDERS: dict[Source, Decider] = {
    "given": "code",
    "code": "code",
    "carried": "code",
    "model": "model",
    "human": "human",
}


@dataclass
class Sources:
    """By a field's name, which for a nested one is dotted."""

    of: dict[str, Source] = field(default_factory=dict)
    assumed: Json = field(default_factory=dict)
    """The values that the user did not state in so many words."""

    def note(self, name: str, source: Source, value: Any) -> None:
        self.forget(name)
        self.of[name] = source
        if source in ("carried", "model"):
            self.assumed[name] = value

    def forget(self, name: str) -> None:
        self.of.pop(name, None)
        self.assumed.pop(name, None)
